#include "oracle/stages.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_set>

#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {

size_t first_stage(const Model& model) {
  constexpr int64_t kManyNumbers = 1 << 20;
  int64_t numbers = 0;
  for (const Initializer& initializer : model.graph.initializers)
    numbers += initializer.value.size();
  for (const ValueInfo& input : model.graph.inputs) {
    if (const std::optional<Shape> shape = static_shape(input.type))
      numbers += std::min(element_count(*shape), kManyNumbers);
  }
  // A run without shadows carries no doubts. Agreement with it proves enough, unless it draws.
  const auto draws = [](const Node& node) { return is_kind(node, OpKind::random); };
  if (numbers < kManyNumbers || std::ranges::any_of(model.graph.nodes, draws)) return kFewShadows;

  std::unordered_set<std::string_view> shown;
  for (const ValueInfo& output : model.graph.outputs) shown.insert(output.name);
  bool attends = false;
  bool can_pool = std::ranges::all_of(
      model.graph.outputs, [](const ValueInfo& output) { return output.type.dtype == DType::f32; });
  for (const Node& node : std::views::reverse(model.graph.nodes)) {
    attends |= is_kind(node, OpKind::softmax) || facts_of(node).has(kAttends);
    can_pool &= !is_kind(node, OpKind::quantization);
    for (const std::string& output : node.outputs) {
      if (!shown.contains(output)) continue;
      if (is_op(node, "Attention")) return kLastOperatorOnly;  // whose scores then need no shadows
      if (only_moves(node) && !node.inputs.empty()) {
        shown.insert(node.inputs.front());
      } else if (!is_kind(node, OpKind::product) || !facts_of(node).operands.weights.contains(1)) {
        return kFewShadows;
      } else {
        can_pool &= is_op(node, "MatMul");
      }
    }
  }
  return attends && can_pool ? kPooledShadow : kLastOperatorOnly;
}

}  // namespace ulpine
