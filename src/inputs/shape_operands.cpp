#include "inputs/shape_operands.h"

#include <algorithm>

#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {
namespace {

// The axes of `longer` that `shorter` lacks or, at the same rank, has at another size.
std::vector<int64_t> changed_axes(const Shape& longer, const Shape& shorter) {
  std::vector<int64_t> axes;
  for (size_t axis = 0, matched = 0; axis < longer.size(); ++axis) {
    const bool same = matched < shorter.size() && longer[axis] == shorter[matched];
    if (!same) axes.push_back(static_cast<int64_t>(axis));
    if (same || longer.size() == shorter.size()) ++matched;
  }
  return axes;
}

// Element `i` of the operand's `count`. `from` and `to` are the node's first input and output.
std::optional<int64_t> pick(const Node& node, size_t operand, size_t i, size_t count,
                            const std::optional<Shape>& from, const std::optional<Shape>& to) {
  const std::string& op = node.op;
  const bool is_result_shape = op == "Reshape" || op == "Expand" || op == "ConstantOfShape" ||
                               (op == "Resize" && operand == 3);
  if (is_result_shape && to && to->size() == count) return (*to)[i];
  if (op == "Reshape") return i == 0 ? -1 : 1;
  if (op == "Expand") return 1;
  if (op == "ConstantOfShape") return 2;

  const bool same_rank = from && to && from->size() == to->size() && !from->empty();
  if (op == "Tile") {
    return same_rank && i < to->size() ? (*to)[i] / std::max<int64_t>((*from)[i], 1) : 2;
  }
  if (op == "Pad" && operand == 1) {
    if (!same_rank || count != 2 * to->size()) return 0;
    const int64_t added = (*to)[i % to->size()] - (*from)[i % to->size()];
    return i < to->size() ? added / 2 : added - added / 2;
  }
  if (op == "TopK") {
    const int64_t* axis = node.find<int64_t>("axis");
    return same_rank ? (*to)[((axis ? *axis : -1) + to->size()) % to->size()] : 1;
  }
  if (op == "Slice" && operand == 1) return 0;
  if (op == "Slice" && operand == 2) return same_rank && i < to->size() ? (*to)[i] : INT32_MAX;
  if (op == "Slice" && operand == 4) return 1;
  if (op == "Slice" || op == "Pad") return i;
  if (facts_of(node).operands.axes_since == 0) return {};
  if (!from || !to) return i;
  const auto axes = op == "Unsqueeze" ? changed_axes(*to, *from) : changed_axes(*from, *to);
  return axes.size() == count ? axes[i] : static_cast<int64_t>(i);
}

}  // namespace

Tensor pick_shape_operand(const GraphIndex::Reader& reader, DType dtype, const Shape& shape,
                          const std::map<std::string, Type, std::less<>>& types) {
  const Node& node = *reader.node;
  const auto shape_of = [&](const std::string& name) {
    const auto found = types.find(name);
    return found == types.end() ? std::nullopt : static_shape(found->second);
  };
  if (!node.domain.empty()) return {};
  const size_t count = element_count(shape);
  std::vector<int64_t> values;
  for (size_t i = 0; i < count; ++i) {
    const auto value = pick(node, reader.operand, i, count, shape_of(node.inputs.front()),
                            shape_of(node.outputs.front()));
    if (!value) return {};
    values.push_back(*value);
  }
  return Tensor::from_integers(dtype, shape, values);
}

}  // namespace ulpine
