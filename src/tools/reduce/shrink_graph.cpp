#include <algorithm>
#include <memory>

#include "ir/types.h"
#include "tools/bisect/reference_values.h"
#include "tools/reduce/shrinker.h"

namespace ulpine {
namespace {

struct Cutter {
  Cutter(const Slice& slice, Runtime& runtime)
      : slicer(*slice.subject), values(slicer, slice.inputs, runtime) {}

  Slicer slicer;
  ReferenceValues values;
};

bool alike(const Graph& graph, const std::string& a, const std::string& b) {
  const auto first = graph.types.find(a);
  const auto second = graph.types.find(b);
  return first != graph.types.end() && second != graph.types.end() &&
         describe(first->second) == describe(second->second);
}

// Those that read the node's result read its operand instead.
void bypass(Graph& graph, const std::string& result, size_t operand) {
  const auto node = std::ranges::find(graph.nodes, Names{result}, &Node::outputs);
  if (node == graph.nodes.end()) return;
  const std::string source = node->inputs[operand];
  graph.nodes.erase(node);
  for (Node& reader : graph.nodes) std::ranges::replace(reader.inputs, result, source);
}

}  // namespace

Offer cut_nodes(const Specimen& specimen, Runtime& runtime) {
  const auto cutter = std::make_shared<Cutter>(specimen.slice, runtime);
  return {specimen.slice.subject->graph().nodes.size(), [&specimen, cutter](const Choice& nodes) {
            return Draft(cutter->values.cut(subtract(cutter->slicer.all(), nodes)),
                         specimen.backend);
          }};
}

Offer drop_outputs(const Specimen& specimen, Runtime& /*runtime*/) {
  const std::vector<ValueInfo>& outputs = specimen.slice.subject->graph().outputs;
  return {outputs.size(), [&](const Choice& dropped) {
            Draft draft(specimen.slice, specimen.backend);
            std::vector<ValueInfo>& kept = draft.model.graph.outputs;
            kept.clear();
            for (size_t i = 0; i < outputs.size(); ++i) {
              if (!std::ranges::binary_search(dropped, i)) kept.push_back(outputs[i]);
            }
            draft.drop_dead_nodes();
            return draft;
          }};
}

// For a node in the midst of those that matter, where a cut would part them.
Offer bypass_nodes(const Specimen& specimen, Runtime& /*runtime*/) {
  const Graph& graph = specimen.slice.subject->graph();
  std::vector<Edit> edits;
  for (const Node& node : graph.nodes) {
    if (node.outputs.size() != 1) continue;
    const std::string& result = node.outputs[0];
    if (std::ranges::count(graph.outputs, result, &ValueInfo::name) > 0) continue;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (!alike(graph, node.inputs[operand], result)) continue;
      edits.emplace_back(
          [&result, operand](Draft& draft) { bypass(draft.model.graph, result, operand); });
    }
  }
  return offer_edits(specimen, std::move(edits));
}

}  // namespace ulpine
