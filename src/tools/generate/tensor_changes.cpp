#include <algorithm>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "tools/generate/changes.h"

namespace ulpine::generation {
namespace {

template <typename Test>
bool every_use(Draft& draft, const std::string& name, const Test& test) {
  for (const Node& node : draft.graph().nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == name && !test(node, i)) return false;
    }
  }
  return true;
}

std::vector<std::string> sources_of(Draft& draft) {
  std::vector<std::string> names;
  for (const ValueInfo& input : draft.graph().inputs) names.push_back(input.name);
  for (const Initializer& weight : draft.graph().initializers) names.push_back(weight.name);
  std::erase_if(names, [&](const std::string& name) { return draft.tensor_type(name) == nullptr; });
  return names;
}

// A weight or input that is read only as data. Empty if there is none.
std::string pick_data(Draft& draft, Dice& dice) {
  std::vector<std::string> names = sources_of(draft);
  std::erase_if(names,
                [&](const std::string& name) { return !every_use(draft, name, is_data_operand); });
  return names.empty() ? "" : dice.pick(names);
}

// The reference checks only the branches that it takes, so what they read must stay as it is.
bool reaches_subgraph(Draft& draft, const std::string& name) {
  return std::ranges::any_of(draft.graph().nodes, [&](const Node& node) {
    return has_subgraph(node) && (std::ranges::count(node.inputs, name) != 0 ||
                                  std::ranges::count(captured_names(node), name) != 0);
  });
}

double altered_integer(Dice& dice, double value, DType dtype) {
  const Bounds limits = limits_of(dtype);
  if (has(kBytes | kShorts | kNibbles, dtype) && dice.chance(0.4)) {
    return dice.one_of({limits.low, limits.high});
  }
  const double other =
      dice.one_of({value + 1, value - 1, value - 2, value + 2, -value, 0., 1., -1.});
  return std::clamp(other, limits.low, limits.high);
}

double altered_float(Dice& dice, double value) {
  // Matchers compare constants within a tolerance, so some changes are slight.
  return dice.one_of({0., 1., -1., 2., 3., 4., 0.5, -value, 2 * value, value / 2, value + 1,
                      value * 1.01, value * 1.001, value * 1.00002});
}

bool alter_constant(Draft& draft, Dice& dice, const Palette&) {
  if (draft.graph().initializers.empty()) return false;
  auto& [name, value] = dice.pick(draft.graph().initializers);
  const DType dtype = value.dtype();
  if (value.size() == 0 || value.size() > 10 || dtype == DType::boolean) return false;
  if (reaches_subgraph(draft, name)) return false;
  // Scales stay positive, and wide or float zero points stay 0.
  const bool quantizes = !every_use(draft, name, [](const Node& node, size_t operand) {
    return operand == 0 ||
           (!facts_of(node).has(kScaled) && !is_any_op(node, {"Dropout", "Resize"}));
  });
  if (quantizes && has(kLongs | kFloat8, dtype)) return false;

  const std::vector<double> before = value.to_doubles();
  std::vector<double> values = before;
  double& element = dice.pick(values);
  if (quantizes && is_float(dtype)) {
    element *= dice.one_of({0.25, 0.5, 0.99, 1.5});
  } else if (values.size() > 1 && dice.chance(0.25)) {
    std::swap(element, dice.pick(values));
  } else {
    element =
        is_float(dtype) ? altered_float(dice, element) : altered_integer(dice, element, dtype);
  }
  value = Tensor::from_doubles(dtype, value.shape(), values);
  return value.to_doubles() != before;
}

bool alter_rank(Draft& draft, Dice& dice, const Palette&) {
  const std::string name = pick_data(draft, dice);
  if (name.empty()) return false;
  std::vector<Dim> dims = *draft.tensor_type(name)->shape;
  if (!dims.empty() && dice.chance(0.4)) {
    dims.erase(dims.begin(), dims.begin() + dice.between(1, std::ssize(dims)));
  } else if (dice.chance(0.3)) {
    dims.push_back({1});
  } else {
    const int64_t count = dice.between(1, 4);
    dims.insert(dims.begin(), count, Dim{1});
    if (dice.chance(0.3)) dims.front().size = dice.between(2, 3);
  }
  if (std::ssize(dims) > kHighestRank) return false;
  draft.resize(name, dims, dice);
  return true;
}

// Narrows an axis to 1, or gives it a size that occurs elsewhere.
bool alter_shape(Draft& draft, Dice& dice, const Palette&) {
  const std::string name = pick_data(draft, dice);
  if (name.empty()) return false;
  std::vector<Dim> dims = *draft.tensor_type(name)->shape;
  if (dims.empty()) dims.push_back({1});
  Shape sizes{2};
  for (const auto& [other, type] : draft.graph().types) {
    if (type.shape && !type.shape->empty()) sizes.push_back(dice.pick(*type.shape).size);
  }
  Dim& dim = dice.pick(dims);
  const int64_t size = dim.size != 1 && dice.chance(0.7) ? 1 : dice.pick(sizes);
  if (size < 1 || size == dim.size) return false;
  dim = {size};
  draft.resize(name, dims, dice);
  return true;
}

// Every axis of one size takes another.
bool alter_size(Draft& draft, Dice& dice, const Palette&) {
  const std::string chosen = pick_data(draft, dice);
  if (chosen.empty() || draft.tensor_type(chosen)->shape->empty()) return false;
  const int64_t from = dice.pick(*draft.tensor_type(chosen)->shape).size;
  const int64_t to = dice.chance(0.4) ? 1 : dice.size();
  if (from < 2 || from == to) return false;
  for (const std::string& name : sources_of(draft)) {
    const Type& type = *draft.tensor_type(name);
    if (type.dtype == DType::i64 && !every_use(draft, name, is_data_operand)) continue;
    std::vector<Dim> dims = *type.shape;
    for (Dim& dim : dims) dim.size = dim.size == from ? to : dim.size;
    draft.resize(name, dims, dice);
  }
  return true;
}

bool alter_type(Draft& draft, Dice& dice, const Palette& palette) {
  const std::vector<std::string> names = sources_of(draft);
  if (names.empty()) return false;
  const DType from = draft.tensor_type(dice.pick(names))->dtype;
  TypeSet types = has(kBytes, from) ? kBytes | kShorts | kNibbles : kNumbers | kBf16;
  types &= palette.dtypes() & types_at(draft.opset()) & ~only(from);
  if (types == 0 || !has(kNumbers, from)) return false;
  retype(draft, from, dice.dtype(types));
  return true;
}

bool weight_to_input(Draft& draft, Dice& dice, const Palette&) {
  auto& weights = draft.graph().initializers;
  if (weights.empty()) return false;
  const auto weight = weights.begin() + dice.below(std::ssize(weights));
  draft.graph().inputs.push_back({weight->name, type_of(weight->value)});
  for (std::vector<Data>& set : draft.input_sets) set.emplace_back(weight->value);
  weights.erase(weight);
  return true;
}

bool input_to_weight(Draft& draft, Dice& dice, const Palette&) {
  auto& inputs = draft.graph().inputs;
  if (inputs.size() < 2) return false;
  const int64_t place = dice.below(std::ssize(inputs));
  const auto& [name, type] = inputs[place];
  if (draft.tensor_type(name) == nullptr || !static_shape(type)) return false;
  draft.graph().initializers.push_back({name, draft.input_sets.front()[place].tensor});
  inputs.erase(inputs.begin() + place);
  for (std::vector<Data>& set : draft.input_sets) set.erase(set.begin() + place);
  return true;
}

bool alter_opset(Draft& draft, Dice& dice, const Palette& palette) {
  return draft.opset() < palette.last_opset() &&
         raise_opset(draft, dice.between(draft.opset() + 1, palette.last_opset()));
}

constexpr Change kTensorChanges[] = {
    {"constant", alter_constant, 8}, {"rank", alter_rank, 6},   {"shape", alter_shape, 6},
    {"size", alter_size, 2},         {"type", alter_type, 6},   {"input", weight_to_input, 2},
    {"weight", input_to_weight, 2},  {"opset", alter_opset, 1},
};

}  // namespace

std::span<const Change> tensor_changes() { return kTensorChanges; }

}  // namespace ulpine::generation
