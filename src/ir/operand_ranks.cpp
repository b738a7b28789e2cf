#include "ir/operand_ranks.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace ulpine {
namespace {

enum class Form : uint8_t {
  list,    // rank 1
  number,  // rank 0, though exporters also write rank 1 and runtimes take it
  list_or_number,
  list_or_row,  // ONNX Runtime also takes the shape [1, n]
};

struct Operands {
  std::string_view op;
  size_t first, last;
  Form form;
};

// Left out are those that ONNX Runtime takes at any rank, such as the scales of Resize.
constexpr auto kOperands = std::to_array<Operands>({
    {"AffineGrid", 1, 1, Form::list},
    {"BatchNormalization", 1, 4, Form::list},
    {"BlackmanWindow", 0, 0, Form::number},
    {"CenterCropPad", 1, 1, Form::list_or_number},
    {"Clip", 1, 2, Form::number},
    {"ConstantOfShape", 0, 0, Form::list},
    {"CumProd", 1, 1, Form::number},
    {"CumSum", 1, 1, Form::number},
    {"Dropout", 1, 2, Form::number},
    {"HammingWindow", 0, 0, Form::number},
    {"HannWindow", 0, 0, Form::number},
    {"InstanceNormalization", 1, 2, Form::list},
    {"MaxUnpool", 2, 2, Form::list},
    {"OneHot", 1, 1, Form::number},
    {"OneHot", 2, 2, Form::list},
    {"Pad", 1, 1, Form::list_or_row},
    {"Pad", 3, 3, Form::list},
    {"Range", 0, 2, Form::number},
    {"Reduce", 1, 1, Form::list},  // each of that family
    {"Reshape", 1, 1, Form::list},
    {"Resize", 3, 3, Form::list},
    {"ReverseSequence", 1, 1, Form::list},
    {"RoiAlign", 2, 2, Form::list},
    {"Slice", 1, 4, Form::list},
    {"Split", 1, 1, Form::list},
    {"SplitToSequence", 1, 1, Form::list_or_number},
    {"Squeeze", 1, 1, Form::list},
    {"TensorScatter", 2, 2, Form::list},
    {"Tile", 1, 1, Form::list},
    {"TopK", 1, 1, Form::list},
    {"Trilu", 1, 1, Form::number},
    {"Unsqueeze", 1, 1, Form::list_or_number},
});
static_assert(std::ranges::is_sorted(kOperands, {}, &Operands::op));

bool has_form(const Shape& shape, Form form) {
  switch (form) {
    case Form::list: return shape.size() == 1;
    case Form::number: return shape.empty() || (shape.size() == 1 && shape[0] <= 1);
    case Form::list_or_number: return shape.size() <= 1;
    case Form::list_or_row: return shape.size() == 1 || (shape.size() == 2 && shape[0] <= 1);
  }
  return true;
}

}  // namespace

void require_rank(const Node& node, size_t operand, const Shape& shape) {
  if (!node.domain.empty()) return;
  // Before opset 9, BatchNormalization may have statistics for each place in an image.
  if (const auto* spatial = node.find<int64_t>("spatial"); spatial && *spatial == 0) return;
  const std::string_view op = node.op.starts_with("Reduce") ? "Reduce" : std::string_view(node.op);
  for (const Operands& row : std::ranges::equal_range(kOperands, op, {}, &Operands::op)) {
    if (operand < row.first || operand > row.last || has_form(shape, row.form)) continue;
    refuse("its input \"{}\" must be {}, but has rank {}", node.inputs[operand],
           row.form == Form::number ? "a scalar" : "1-D", shape.size());
  }
}

}  // namespace ulpine
