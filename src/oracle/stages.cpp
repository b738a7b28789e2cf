#include "oracle/stages.h"

#include <ranges>
#include <string_view>
#include <unordered_set>

#include "ir/operator_table.h"
#include "ir/types.h"

namespace ulpine {

bool is_beyond_all_stages(const Judgement& judgement) {
  // The bias of the longest sum adds up to 10,000 sigmas, and among millions of elements four
  // shadows can make one sigma 100 times too small.
  constexpr double kCertainSigmas = 1e6;
  return std::ranges::any_of(judgement.outputs, [](const OutputJudgement& output) {
    return output.max_sigma > kCertainSigmas && std::isfinite(output.max_sigma) &&
           output.wrong > output.elements / 2;
  });
}

size_t first_stage(const Model& model) {
  constexpr int64_t kManyNumbers = 1 << 20;
  int64_t numbers = 0;
  for (const Initializer& initializer : model.graph.initializers)
    numbers += initializer.value.size();
  for (const ValueInfo& input : model.graph.inputs) {
    if (const std::optional<Shape> shape = static_shape(input.type))
      numbers += std::min(element_count(*shape), kManyNumbers);
  }
  // Without shadows, a product does not pass on that its operand is undecided.
  const auto draws = [](const Node& node) { return is_kind(node, OpKind::random); };
  if (numbers < kManyNumbers || std::ranges::any_of(model.graph.nodes, draws)) return kFewShadows;

  std::unordered_set<std::string_view> shown;
  for (const ValueInfo& output : model.graph.outputs) shown.insert(output.name);
  for (const Node& node : std::views::reverse(model.graph.nodes)) {
    for (const std::string& output : node.outputs) {
      if (!shown.contains(output)) continue;
      if (is_op(node, "Attention")) return kLastOperatorOnly;  // whose scores then need no shadows
      if (only_moves(node) && !node.inputs.empty()) {
        shown.insert(node.inputs.front());
      } else if (!is_kind(node, OpKind::product) || !facts_of(node).operands.weights.contains(1)) {
        return kFewShadows;
      }
    }
  }
  return kLastOperatorOnly;
}

}  // namespace ulpine
