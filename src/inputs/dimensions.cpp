#include "inputs/dimensions.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/schemas/shapes.h"
#include "inputs/idle_sizes.h"
#include "inputs/size_formula.h"
#include "inputs/windows.h"
#include "ir/operator_table.h"
#include "ir/types.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

using Sizes = std::map<std::string, int64_t, std::less<>>;

constexpr int64_t kLength = 16;
constexpr int64_t kImageSide = 224;
constexpr int64_t kFeatureMapSide = 32;
constexpr int64_t kLargestTried = 1 << 16;
constexpr int64_t kLargestSide = 1024;
constexpr int kMostTrials = 200;

void add_terms(std::string_view text, std::set<std::string>& names) {
  const Formula parts = split_formula(text);
  if (!as_number(text)) names.emplace(text);
  if (parts.symbol == 0) return;
  add_terms(parts.left, names);
  if (!parts.right.empty()) add_terms(parts.right, names);
}

// Chooses one set of shapes. Sizes go by name; a dimension without one is called "input[axis]".
class Chooser {
 public:
  Chooser(const Model& model, const GraphIndex& index, const GivenInputs& given, Sizes tried)
      : inputs_(model.graph.inputs),
        index_(index),
        given_(given),
        names_(dimension_names(inputs_)),
        sizes_(std::move(tried)) {
    for (const auto& [name, size] : given.sizes) sizes_[name] = size;
    for (const auto& [name, size] : given.sizes) {
      const auto [left, symbol, right] = split_formula(name);
      if (symbol == '+' && as_number(right)) sizes_.emplace(left, size - *as_number(right));
    }
    // Such a model decodes one token at a time.
    const auto is_step = [](const std::string& name) {
      return mentions(name, {"past"}) && name.ends_with("+ 1");
    };
    one_token_ = std::ranges::any_of(names_, is_step);
  }

  Known choose(const ValueInfo& input) {
    const auto value = given_.values.find(input.name);
    Known known{input.type};
    if (value != given_.values.end()) {
      if (input.type.sequence || input.type.optional) return known;
      return {type_of(value->second), value->second.tensor};
    }
    if (const auto shape = given_.shapes.find(input.name); shape != given_.shapes.end()) {
      known.type.shape.emplace();
      for (const int64_t size : shape->second) known.type.shape->push_back({size});
      return known;
    }
    if (!input.type.shape) {
      throw InputError(
          fmt::format("the model does not say what shape input \"{}\" has", input.name),
          fmt::format("give one, as in --shape {}=2x3", input.name));
    }
    for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
      Dim& dim = (*known.type.shape)[axis];
      if (dim.size >= 0) continue;
      const std::string name = is_named(dim) ? dim.name : fmt::format("{}[{}]", input.name, axis);
      dim.size = std::max<int64_t>(size_of_name(name, is_named(dim), input, axis), 0);
    }
    return known;
  }

  // The sizes that nothing but habit decided.
  Sizes guessed;

 private:
  int64_t size_of_name(std::string_view name, bool named, const ValueInfo& input, size_t axis) {
    if (const auto found = sizes_.find(name); found != sizes_.end()) return found->second;
    if (const auto number = as_number(name)) return *number;
    const auto term = [&](std::string_view part) {
      return std::clamp<int64_t>(size_of_name(part, true, input, axis), -INT32_MAX, INT32_MAX);
    };
    if (const Formula formula = split_formula(name); named && formula.symbol != 0) {
      const int64_t left = term(formula.left);
      return formula.right.empty() ? left : combine(left, formula.symbol, term(formula.right));
    }
    const std::string rest(
        name.substr(name.starts_with("total_") ? name.find('_') + 1 : name.size()));
    if (std::ranges::count(names_, "past_" + rest) != 0) return term("past_" + rest) + term(rest);

    std::optional<int64_t> size = size_from_weights(input, axis);
    if (!size) size = size_of_given_twin(input, axis);
    if (!size) size = guessed[std::string(name)] = usual_size(named ? name : "", input, axis);
    return sizes_[std::string(name)] = *size;
  }

  std::optional<int64_t> size_from_weights(const ValueInfo& input, size_t axis) const {
    for (const auto& [node, operand] : index_.readers(input.name)) {
      const Tensor weights = operand == 0 ? index_.constant(*node, 1) : Tensor();
      if (!weights || weights.rank() < 2) continue;
      const int64_t* group = node->find<int64_t>("group");
      if (is_op(*node, "Conv") && axis == 1) return weights.shape()[1] * (group ? *group : 1);
      if (is_op(*node, "ConvTranspose") && axis == 1) return weights.shape()[0];
      if (is_op(*node, "MatMul") && axis + 1 == input.type.shape->size()) {
        return weights.shape()[weights.rank() - 2];
      }
    }
    return {};
  }

  // A mask goes with its tokens even where the exporter gave their dimensions different names.
  std::optional<int64_t> size_of_given_twin(const ValueInfo& input, size_t axis) const {
    for (const auto& [name, type] : inputs_) {
      const auto shape = given_.shapes.find(name);
      if (shape == given_.shapes.end() || !type.shape) continue;
      const auto size = &Dim::size;
      if (std::ranges::equal(*type.shape, *input.type.shape, {}, size, size)) {
        return shape->second[axis];
      }
    }
    return {};
  }

  int64_t usual_size(std::string_view name, const ValueInfo& input, size_t axis) const {
    const std::vector<Dim>& dims = *input.type.shape;
    if (mentions(name, {"batch"})) return 1;
    if (mentions(name, {"channel"})) return 3;
    if (mentions(name, {"seq", "len", "time", "token"})) {
      return one_token_ && !mentions(name, {"past", "encoder"}) ? 1 : kLength;
    }
    if (axis == 0) return dims.size() == 1 ? kLength : 1;
    if (dims.size() != 4) return kLength;
    const auto is_colours = [&](size_t at) { return dims[at].size == 1 || dims[at].size == 3; };
    if (is_colours(3) && !is_colours(1)) return kImageSide;
    if (dims[2].size >= 0 || dims[3].size >= 0) return kLength;
    if (axis == 1) return 3;
    return is_colours(1) || dims[1].size < 0 ? kImageSide : kFeatureMapSide;
  }

  const std::vector<ValueInfo>& inputs_;
  const GraphIndex& index_;
  const GivenInputs& given_;
  std::vector<std::string> names_;
  Sizes sizes_;
  bool one_token_ = false;
};

struct Attempt {
  std::vector<Known> inputs;
  Sizes guessed;
  Trial trial;
};

Attempt attempt(const Model& model, const GraphIndex& index, const GivenInputs& given,
                Sizes tried) {
  Chooser chooser(model, index, given, std::move(tried));
  Attempt result;
  for (const ValueInfo& input : model.graph.inputs) result.inputs.push_back(chooser.choose(input));
  result.guessed = std::move(chooser.guessed);
  result.trial = try_inputs(model, result.inputs);
  fail_at_short_axis(model.graph, result.trial);
  return result;
}

// The size that a failure asks for, if its last word is one.
std::optional<int64_t> size_asked_for(std::string_view cause) {
  const auto size = as_number(cause.substr(cause.rfind(' ') + 1));
  return size && *size > 0 && *size <= kLargestTried ? size : std::nullopt;
}

// The failing node's other operands show what it wanted: a length before or after a stride, or
// the number of an image's patches.
std::vector<int64_t> sizes_to_try(const Trial& trial, int64_t guess) {
  std::set<int64_t> sizes = {28, 32, 64, 128, 256, 299, 384, 512};
  for (const std::string& name : trial.failed->inputs) {
    const auto type = trial.types.find(name);
    if (type == trial.types.end()) continue;
    for (const int64_t size : static_shape(type->second).value_or(Shape{})) {
      if (size < 1 || size > kLargestTried) continue;
      sizes.insert({size, 2 * size, 4 * size});
      const auto side = static_cast<int64_t>(std::sqrt(size));
      if (side > 1 && size - side * side <= 2) sizes.insert({14 * side, 16 * side, 32 * side});
    }
  }
  // The smallest come last: they suit anything that broadcasts, but are not what was meant.
  std::vector<int64_t> ordered(sizes.upper_bound(guess), sizes.end());
  if (const auto asked = size_asked_for(trial.cause)) ordered.insert(ordered.begin(), *asked);
  // Strides before the node may have shortened the axis by any factor.
  for (int64_t size = 4 * std::max(guess, kLength); size <= kLargestTried; size *= 4) {
    if (!sizes.contains(size)) ordered.push_back(size);
  }
  ordered.insert(ordered.end(), std::reverse_iterator(sizes.lower_bound(guess)), sizes.rend());
  return ordered;
}

// Dimensions with the same guess change together first, as a height and a width must.
std::vector<std::vector<std::string>> groups_to_vary(const Sizes& guessed) {
  std::map<int64_t, std::vector<std::string>, std::greater<>> by_size;
  for (const auto& [name, size] : guessed) by_size[size].push_back(name);
  std::vector<std::vector<std::string>> groups;
  for (const auto& [size, names] : by_size) {
    groups.push_back(names);
    for (const std::string& name : names) {
      if (names.size() > 1) groups.push_back({name});
    }
  }
  return groups;
}

// An attempt that fails later than `best` or not at all; `tried` then has its sizes.
std::optional<Attempt> improve(const Model& model, const GraphIndex& index,
                               const GivenInputs& given, const Attempt& best, Sizes& tried,
                               int& trials) {
  std::vector<std::vector<std::string>> groups = groups_to_vary(best.guessed);
  // A size that suited an earlier node may have to change again.
  std::ranges::move(groups_to_vary(tried), std::back_inserter(groups));
  for (const std::vector<std::string>& group : groups) {
    const int64_t guess = (tried.contains(group.front()) ? tried : best.guessed).at(group.front());
    for (const int64_t size : sizes_to_try(best.trial, guess)) {
      if (group.size() > 1 && size > kLargestSide && size != size_asked_for(best.trial.cause))
        continue;
      if (++trials > kMostTrials) return {};
      Sizes sizes = tried;
      for (const std::string& name : group) sizes[name] = size;
      Attempt next = attempt(model, index, given, sizes);
      if (next.trial.failed != nullptr && next.trial.failed <= best.trial.failed) continue;
      tried = std::move(sizes);
      return next;
    }
  }
  return {};
}

// Enlarges our sizes while that leaves less of the model idle.
void enlarge(const Model& model, const GraphIndex& index, const GivenInputs& given, Attempt& best,
             Sizes& chosen) {
  int trials = 0;
  Idleness idle = measure_idleness(model, index, best.inputs, best.trial.types);
  // Single dimensions come first here, so that a batch grows only if it must.
  std::vector<std::vector<std::string>> groups = groups_to_vary(chosen);
  std::ranges::stable_sort(groups, {}, &std::vector<std::string>::size);
  for (const std::vector<std::string>& group : groups) {
    // A length of 1 needs one step, but a window or a cut may take any length to outgrow.
    const int64_t largest = idle.empty_values > 0 ? kLargestTried
                            : idle.unit_axes > 0  ? kLength
                                                  : 0;
    for (int64_t size = kLength; size <= largest && trials < kMostTrials; size *= 4) {
      if (size <= chosen.at(group.front()) || (group.size() > 1 && size > kLargestSide)) continue;
      ++trials;
      Sizes sizes = chosen;
      for (const std::string& name : group) sizes[name] = size;
      Attempt next = attempt(model, index, given, sizes);
      if (next.trial.failed != nullptr) continue;
      const Idleness less = measure_idleness(model, index, next.inputs, next.trial.types);
      if (less >= idle) continue;
      idle = less;
      best = std::move(next);
      chosen = std::move(sizes);
      break;
    }
  }
}

}  // namespace

bool is_named(const Dim& dim) {
  constexpr size_t kLongestName = 256;
  return dim.size < 0 && !dim.name.empty() && dim.name.size() <= kLongestName && dim.name != "?" &&
         dim.name != "*" && dim.name != "None" && !as_number(dim.name);
}

std::vector<std::string> dimension_names(std::span<const ValueInfo> inputs) {
  std::set<std::string> names;
  for (const ValueInfo& input : inputs) {
    for (const Dim& dim : input.type.shape.value_or(std::vector<Dim>())) {
      if (is_named(dim)) add_terms(dim.name, names);
    }
  }
  return {names.begin(), names.end()};
}

ChosenShapes choose_shapes(const Model& model, const GraphIndex& index, const GivenInputs& given) {
  Sizes tried;
  Attempt best = attempt(model, index, given, tried);
  for (int trials = 0; best.trial.failed != nullptr;) {
    std::optional<Attempt> better = improve(model, index, given, best, tried, trials);
    if (!better) {
      throw InputError(fmt::format("the input shapes do not suit {}: {}",
                                   describe(*best.trial.failed), best.trial.cause),
                       "set the sizes that the model is meant for with --shape or --dim");
    }
    best = std::move(*better);
  }
  tried.merge(best.guessed);
  if (!tried.empty()) enlarge(model, index, given, best, tried);
  return {std::move(best.inputs), std::move(best.trial.types), std::move(tried)};
}

}  // namespace ulpine
