#include "graph/fold.h"

#include <algorithm>

#include "graph/types.h"

namespace ulpine {
namespace {

constexpr int64_t kLargestFolded = 64;

std::optional<int64_t> fold_element(const Node& node, std::span<const int64_t> x) {
  if (node.op == "Identity" || node.op == "Reshape" || node.op == "Expand") return x[0];
  if (node.op == "Equal") return x[0] == x[1];
  if (node.op == "Where") return x[0] != 0 ? x[1] : x[2];
  if (node.op == "Div" && x[1] > 0) return x[0] / x[1];
  if (node.op == "Mod" && x[0] >= 0 && x[1] > 0) return x[0] % x[1];
  if (node.op == "Min") return std::ranges::min(x);
  if (node.op == "Max") return std::ranges::max(x);
  const Tensor* fill = node.op == "ConstantOfShape" ? node.find<Tensor>("value") : nullptr;
  if (fill != nullptr && fill->size() == 1) return fill->integer_at(0);
  return {};
}

}  // namespace

Tensor constant_value(const Node& node) {
  if (node.op != "Constant" || !node.domain.empty()) return {};
  if (const auto* value = node.find<Tensor>("value")) return *value;
  if (const auto* value = node.find<int64_t>("value_int")) {
    return Tensor::from_integers(DType::i64, {}, {value, 1});
  }
  if (const auto* values = node.find<std::vector<int64_t>>("value_ints")) {
    return Tensor::from_integers(DType::i64, {std::ssize(*values)}, *values);
  }
  if (const auto* value = node.find<float>("value_float")) {
    return Tensor::from_doubles(DType::f32, {}, std::vector<double>{*value});
  }
  if (const auto* values = node.find<std::vector<float>>("value_floats")) {
    return Tensor::from_doubles(DType::f32, {std::ssize(*values)},
                                std::vector<double>(values->begin(), values->end()));
  }
  return {};
}

Tensor fold_shape_arithmetic(const Node& node, std::span<const Known> inputs, const Type& output) {
  const std::optional<Shape> shape = static_shape(output);
  if (!shape || shape->size() > 1 || is_float(output.dtype) || inputs.empty()) return {};
  const int64_t count = element_count(*shape);
  const auto usable = [](const Known& input) {
    return input.value && input.value.size() > 0 && !is_float(input.value.dtype());
  };
  if (count > kLargestFolded || !std::ranges::all_of(inputs, usable)) return {};

  std::vector<int64_t> values;
  std::vector<int64_t> operands(inputs.size());
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::transform(inputs, operands.begin(), [i](const Known& input) {
      return input.value.integer_at(i % input.value.size());
    });
    const std::optional<int64_t> value = fold_element(node, operands);
    if (!value) return {};
    values.push_back(*value);
  }
  return Tensor::from_integers(output.dtype, *shape, values);
}

}  // namespace ulpine
