#include "inputs/decoder.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "inputs/dimensions.h"
#include "ir/types.h"

namespace ulpine {
namespace {

// What an input is to a decoder, going by the names that exporters use.
enum class Role : uint8_t { other, mask, positions, length, uses_cache, token_types, tokens };

Role role_of(const ValueInfo& input) {
  const std::string& name = input.name;
  if (input.type.sequence || input.type.optional || mentions(name, {"encoder"})) return Role::other;
  if (mentions(name, {"use_cache"})) return Role::uses_cache;
  if (mentions(name, {"mask"})) return Role::mask;
  if (is_float(input.type.dtype)) return Role::other;
  if (mentions(name, {"position"})) return Role::positions;
  if (mentions(name, {"seqlen", "sequence_length", "seq_len"})) return Role::length;
  if (mentions(name, {"type", "segment"})) return Role::token_types;
  return mentions(name, {"ids", "token"}) ? Role::tokens : Role::other;
}

// What is left of "present.0.key" and "past_key_values.0.key", or of "hn" and "h0".
std::string stem_of(std::string_view name) {
  static const std::set<std::string_view> kTenses = {"present", "past",   "new",     "old",
                                                     "next",    "prev",   "in",      "out",
                                                     "input",   "output", "initial", "final"};
  std::string text = lowercase(name);
  if (const size_t at = text.find("key_values"); at != std::string::npos) text.erase(at, 10);
  std::string stem;
  for (const std::string& word : split_list(text, "._/:-"))
    stem += kTenses.contains(word) ? "" : word;
  const std::string_view head =
      std::string_view(stem).substr(0, std::max<size_t>(stem.size(), 1) - 1);
  const bool is_recurrent = head == "h" || head == "c" || head == "state";
  return is_recurrent && (stem.ends_with('n') || stem.ends_with('0')) ? std::string(head) : stem;
}

bool could_feed(const Type& output, const Type& input) {
  return output.dtype == input.dtype && output.sequence == input.sequence &&
         (!output.shape || !input.shape || output.shape->size() == input.shape->size());
}

size_t place_named(std::span<const ValueInfo> values, const std::string& name, const char* role) {
  std::vector<std::string> names;
  for (const ValueInfo& value : values) names.push_back(value.name);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  throw InputError(fmt::format("--state: the model has no {} \"{}\"", role, name),
                   fmt::format("did you mean \"{}\"?", nearest_match(name, names)));
}

Tensor all_equal_to(double value, const Tensor& like) {
  return Tensor::from_doubles(like.dtype(), like.shape(), std::vector<double>(like.size(), value));
}

// Changes each row along the last axis. All must come out equally long.
Tensor with_rows(const Tensor& x, const std::function<void(std::vector<double>&)>& change) {
  Shape shape = x.shape();
  const int64_t length = shape.empty() ? 1 : shape.back();
  std::vector<double> all, row;
  for (int64_t first = 0; first < x.size(); first += length) {
    row.resize(length);
    x.read(first, row);
    change(row);
    all.insert(all.end(), row.begin(), row.end());
  }
  if (!shape.empty() && x.size() != 0) shape.back() = std::ssize(row);
  return Tensor::from_doubles(x.dtype(), shape, all);
}

// For each of the batch, from the scores of its last position.
Tensor likeliest_tokens(const Tensor& logits, const Tensor& before) {
  Shape shape = before.shape();
  if (!shape.empty()) shape.back() = 1;
  const int64_t batch = element_count(shape);
  const int64_t words = logits.rank() == 0 ? 0 : logits.shape().back();
  if (logits.size() == 0 || words == 0 || batch == 0 || logits.size() % (batch * words) != 0)
    refuse("--decode cannot take tokens {} from logits {}", describe(shape), describe(logits));
  std::vector<int64_t> tokens;
  std::vector<double> scores(words);
  for (int64_t sample = 1; sample <= batch; ++sample) {
    logits.read(sample * (logits.size() / batch) - words, scores);
    tokens.push_back(std::ranges::max_element(scores) - scores.begin());
  }
  return Tensor::from_integers(before.dtype(), shape, tokens);
}

// `fed` is the number of tokens of the step before.
Tensor moved_on(const ValueInfo& input, const Tensor& x, int64_t fed) {
  using Row = std::vector<double>;
  const bool grows =
      !input.type.shape || input.type.shape->empty() || input.type.shape->back().size < 0;
  switch (role_of(input)) {
    case Role::uses_cache: return all_equal_to(1, x);
    case Role::positions: return with_rows(x, [](Row& row) { row = {row.back() + 1}; });
    case Role::token_types: return with_rows(x, [](Row& row) { row = {row.back()}; });
    case Role::length: {
      const auto more = static_cast<double>(mentions(input.name, {"past"}) ? fed : 1);
      return with_rows(x, [&](Row& row) {
        for (double& length : row) length += more;
      });
    }
    case Role::mask:
      if (x.rank() != 2) refuse("--decode cannot extend \"{}\", {}", input.name, describe(x));
      return with_rows(x, [&](Row& row) {
        if (grows) return row.push_back(1);
        if (const auto free = std::ranges::find(row, 0); free != row.end()) *free = 1;
      });
    default: return x;
  }
}

}  // namespace

Decoder::Decoder(const Model& model, std::span<const std::string> pairs) : model_(model) {
  for (const std::string& argument : pairs) pair_as_told(argument);
  pair_by_names();
  if (state_.empty()) {
    throw InputError("--decode needs a model with state, but no output is named like an input",
                     "say which output feeds which input, with --state OUTPUT=INPUT");
  }
  const Graph& graph = model.graph;
  for (size_t i = 0; i < graph.inputs.size() && !tokens_; ++i) {
    if (!state_.contains(i) && role_of(graph.inputs[i]) == Role::tokens) tokens_ = i;
  }
  for (size_t i = graph.outputs.size(); i-- > 0;) {
    if (mentions(graph.outputs[i].name, {"logit"})) logits_ = i;
  }
}

void Decoder::pair_as_told(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos) refuse("--state takes OUTPUT=INPUT, not \"{}\"", argument);
  const Graph& graph = model_.graph;
  const size_t output = place_named(graph.outputs, argument.substr(0, equals), "output");
  const size_t input = place_named(graph.inputs, argument.substr(equals + 1), "input");
  if (!could_feed(graph.outputs[output].type, graph.inputs[input].type)) {
    refuse("--state {}: the output is {}, but the input {}", argument,
           describe(graph.outputs[output].type), describe(graph.inputs[input].type));
  }
  state_[input] = output;
}

void Decoder::pair_by_names() {
  const Graph& graph = model_.graph;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const std::string stem = stem_of(graph.inputs[input].name);
    // "input" and "output" are no pair, but "past" and "present" are.
    if (stem.empty() && !mentions(graph.inputs[input].name, {"past"})) continue;
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      const auto& [name, type] = graph.outputs[output];
      if (stem_of(name) == stem && (!stem.empty() || mentions(name, {"present"})) &&
          could_feed(type, graph.inputs[input].type)) {
        state_.try_emplace(input, output);
      }
    }
  }
}

std::vector<Data> Decoder::prompt(const GivenInputs& given, uint64_t seed) const {
  const Graph& graph = model_.graph;
  GivenInputs fresh = given;
  for (const auto& [input, output] : state_) {
    for (const std::string& name : dimension_names({&graph.inputs[input], 1})) {
      if (mentions(name, {"past"}) && !mentions(name, {"+"})) fresh.sizes.try_emplace(name, 0);
    }
  }
  std::vector<Data> inputs = generate_inputs(model_, fresh, seed);
  const auto is_empty = [&](const auto& pair) { return inputs[pair.first].tensor.size() == 0; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (given.values.contains(graph.inputs[i].name) || state_.contains(i)) continue;
    const Role role = role_of(graph.inputs[i]);
    if (role == Role::mask) inputs[i] = all_equal_to(1, inputs[i].tensor);
    if (role == Role::uses_cache && std::ranges::any_of(state_, is_empty))
      inputs[i] = all_equal_to(0, inputs[i].tensor);
  }
  return inputs;
}

std::vector<Data> Decoder::next(const GivenInputs& given, std::span<const Data> inputs,
                                std::span<const Data> outputs, uint64_t seed, int64_t step) const {
  GivenInputs known;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueInfo& input = model_.graph.inputs[i];
    const Tensor& before = inputs[i].tensor;
    Data value = inputs[i];
    if (const auto pair = state_.find(i); pair != state_.end()) {
      // A merged decoder gives its encoder's cache only once.
      const Data& after = outputs[pair->second];
      if (!after.tensor || after.tensor.size() != 0) value = after;
    } else if (tokens_ && i != *tokens_) {
      const Tensor& fed = inputs[*tokens_].tensor;
      if (before) value = moved_on(input, before, fed.rank() == 0 ? 1 : fed.shape().back());
    } else if (tokens_ && logits_) {
      value = likeliest_tokens(outputs[*logits_].tensor, before);
    } else if (before && (tokens_ || !given.values.contains(input.name))) {
      Shape& shape = known.shapes[input.name] = before.shape();
      if (tokens_ && !shape.empty()) shape.back() = 1;
      continue;
    }
    if (value.tensor && !fits(value.tensor.shape(), input.type)) {
      refuse("at step {}, --decode has {} for \"{}\", which takes {}", step, describe(value),
             input.name, describe(input.type));
    }
    if (value.tensor) known.shapes[input.name] = value.tensor.shape();
    known.values[input.name] = std::move(value);
  }
  return generate_inputs(model_, known, seed, step);
}

}  // namespace ulpine
