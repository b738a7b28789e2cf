#include "ir/operand_ranks.h"

#include "base/error.h"
#include "ir/operator_table.h"

namespace ulpine {

void require_rank(const Node& node, size_t operand, const Shape& shape) {
  if (!node.domain.empty()) return;
  // Before opset 9, BatchNormalization may have statistics for each place in an image.
  if (const auto* spatial = node.find<int64_t>("spatial"); spatial && *spatial == 0) return;
  const OperandFacts& facts = facts_of(node).operands;
  const bool is_list = facts.lists.contains(operand);
  const bool is_scalar = facts.scalars.contains(operand);
  if (!is_list && !is_scalar) return;
  if (is_list && shape.size() == 1) return;
  // Exporters also write a scalar with rank 1, and runtimes take it.
  if (is_scalar && (shape.empty() || (shape.size() == 1 && shape[0] <= 1))) return;
  // ONNX Runtime also takes pads of the shape [1, n].
  if (is_op(node, "Pad") && operand == 1 && shape.size() == 2 && shape[0] <= 1) return;
  refuse("its input \"{}\" must be {}, but has rank {}", node.inputs[operand],
         is_list ? "1-D" : "a scalar", shape.size());
}

}  // namespace ulpine
