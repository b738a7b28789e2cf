#include "oracle/stages.h"

#include <ranges>
#include <string_view>
#include <unordered_set>

#include "ir/operator_table.h"

namespace ulpine {

size_t first_stage(const Model& model) {
  constexpr int64_t kManyWeights = 1 << 20;
  int64_t weights = 0;
  for (const Initializer& initializer : model.graph.initializers)
    weights += initializer.value.size();
  if (weights < kManyWeights) return kFewShadows;

  std::unordered_set<std::string_view> shown;
  for (const ValueInfo& output : model.graph.outputs) shown.insert(output.name);
  for (const Node& node : std::views::reverse(model.graph.nodes)) {
    for (const std::string& output : node.outputs) {
      if (!shown.contains(output)) continue;
      if (only_moves(node) && !node.inputs.empty()) {
        shown.insert(node.inputs.front());
      } else if (!is_any_op(node, {"MatMul", "Gemm", "Conv"})) {
        return kFewShadows;
      }
    }
  }
  return kLastOperatorOnly;
}

}  // namespace ulpine
