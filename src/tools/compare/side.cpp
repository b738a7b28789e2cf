#include "tools/compare/side.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/operator_table.h"
#include "ir/walk.h"
#include "reference/engine/reading.h"
#include "reference/parallel.h"
#include "reference/reference.h"

namespace ulpine::diff {
namespace {

constexpr int64_t kByteCodes = 256;
constexpr int64_t kLookupsOfATask = 1 << 16;

// Whether it gives a float32 for each of many bytes, that depends on nothing but that byte.
bool decodes_bytes(const Node& node, std::span<const Data> operands) {
  const auto is_single = [](const Data& operand) { return operand.tensor.size() <= 1; };
  return is_op(node, "DequantizeLinear") && operands.size() > 1 &&
         operands[0].tensor.size() > kByteCodes && info(operands[0].tensor.dtype()).bits == 8 &&
         operands[1].tensor.dtype() == DType::f32 && !node.attributes.contains("output_dtype") &&
         !node.attributes.contains("block_size") &&
         std::ranges::all_of(operands.subspan(1), is_single);
}

// In a tensor of the same type and rank.
Tensor every_byte(const Tensor& like) {
  Shape shape(like.rank(), 1);
  shape.back() = kByteCodes;
  Tensor codes(like.dtype(), std::move(shape));
  std::iota(codes.data<uint8_t>(), codes.data<uint8_t>() + kByteCodes, 0);
  return codes;
}

Tensor looked_up(const Tensor& codes, const Tensor& table) {
  Tensor result(DType::f32, codes.shape());
  parallel_for(codes.size(), kLookupsOfATask, [&](int64_t first, int64_t last) {
    std::transform(codes.data<uint8_t>() + first, codes.data<uint8_t>() + last,
                   result.data<float>() + first,
                   [values = table.data<float>()](uint8_t code) { return values[code]; });
  });
  return result;
}

}  // namespace

Side::Side(const Subject& subject, Fallback fallback)
    : Slicer(subject), fallback_(std::move(fallback)) {
  Names names;
  for (const ValueInfo& output : graph().outputs) names.push_back(output.name);
  live_ = ancestors(names);
  for (const ValueInfo& input : graph().inputs) varying_.insert(input.name);
  for (const size_t place : live_) {
    const Node& made_by = node(place);
    const bool reads_data =
        std::ranges::any_of(reads(place), [&](const std::string& name) { return varies(name); });
    if (is_kind(made_by, OpKind::random) || (reads_data && !is_kind(made_by, OpKind::measure))) {
      varying_.insert(made_by.outputs.begin(), made_by.outputs.end());
    }
  }
  varying_.erase("");
}

const Node* Side::maker(const std::string& name) const {
  const std::optional<size_t> place = flow(name).producer;
  return place ? &node(*place) : nullptr;
}

NodeSet Side::descendants(const Names& names, size_t most, size_t last) const {
  std::set<size_t> waiting;
  const auto reach = [&](const Names& values) {
    for (const std::string& name : values) {
      if (varies(name)) waiting.insert(readers(name).begin(), readers(name).end());
    }
  };
  reach(names);
  NodeSet found;
  while (!waiting.empty() && *waiting.begin() <= last && found.size() < most) {
    const size_t place = waiting.extract(waiting.begin()).value();
    if (is_kind(node(place), OpKind::measure) || !std::ranges::binary_search(live_, place))
      continue;
    found.push_back(place);
    reach(node(place).outputs);
  }
  return found;
}

NamedValues Side::start(std::span<const Data> inputs) const {
  NamedValues values;
  for (const Initializer& weight : graph().initializers) values[weight.name] = weight.value;
  for (size_t i = 0; i < inputs.size(); ++i) values[graph().inputs[i].name] = inputs[i];
  return values;
}

void Side::run_node(size_t place, const Lookup& values, NamedValues& into, const Edit& edit,
                    Sums sums) const {
  Names names = node(place).inputs;
  std::ranges::move(captured_names(node(place)), std::back_inserter(names));
  std::vector<Data> operands;
  operands.reserve(names.size());
  for (const std::string& name : names) operands.push_back(name.empty() ? Data() : values(name));
  if (edit) edit(node(place), operands);
  // A quantised model has millions of codes, and the reference need decode only 256.
  Tensor codes;
  if (decodes_bytes(node(place), operands)) {
    codes = operands[0].tensor;
    operands[0] = every_byte(codes);
  }

  Model alone = single_node_model(node(place), model_.opsets, operands);
  alone.functions = model_.functions;
  std::vector<Data> inputs;
  inputs.reserve(alone.graph.inputs.size());
  for (const ValueInfo& input : alone.graph.inputs) {
    inputs.push_back(operands[std::ranges::find(names, input.name) - names.begin()]);
  }
  Reading reading;
  ReferenceResult result = sums == Sums::rough
                               ? run_roughly(alone, inputs, fallback_)
                               : run_reference(alone, inputs, fallback_, {}, &reading);
  if (codes) result.outputs[0] = looked_up(codes, result.outputs[0].tensor);
  const std::scoped_lock lock(mutex_);
  if (reading.is_open() && varies(node(place).outputs.front())) with_readings_.insert(place);
  trusted_.insert(result.trusted_nodes.begin(), result.trusted_nodes.end());
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    into[alone.graph.outputs[i].name] = std::move(result.outputs[i]);
  }
}

NamedValues Side::run(const NodeSet& nodes, NamedValues known, const Lookup& outside,
                      const Edit& edit, Sums sums) const {
  const Lookup values = [&](const std::string& name) {
    const auto found = known.find(name);
    return found != known.end() ? found->second : outside(name);
  };
  for (const size_t place : nodes) run_node(place, values, known, edit, sums);
  return known;
}

std::optional<Side::Stop> Side::run_as_far_as_possible(NamedValues& values) const {
  for (const size_t place : live_) {
    try {
      run_node(place, among(values), values);
    } catch (const InputError& error) {
      return Stop{place, error.what()};
    }
  }
  return {};
}

bool Side::has_readings(const NodeSet& nodes) const {
  return std::ranges::any_of(nodes, [&](size_t place) { return with_readings_.contains(place); });
}

bool is_conversion(const Node& node) {
  return is_kind(node, OpKind::quantization) || facts_of(node).has(kCasts) ||
         is_op(node, "Identity");
}

bool computes(const Node& node) { return !is_conversion(node) && !is_kind(node, OpKind::move); }

}  // namespace ulpine::diff
