#include "inputs/graph_index.h"

#include "frontends/onnx/schemas/fold.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {

GraphIndex::GraphIndex(const Graph& graph) { add(graph); }

void GraphIndex::add(const Graph& graph) {
  for (const auto& [name, value] : graph.initializers) constants_[name] = value;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].empty()) readers_[node.inputs[i]].push_back({&node, i});
    }
    const Tensor value = is_op(node, "Identity") ? constant(node, 0) : constant_value(node);
    if (value && !node.outputs.empty()) constants_[node.outputs[0]] = value;
    for (const Graph* inner : subgraphs_of(node)) add(*inner);
  }
}

std::span<const GraphIndex::Reader> GraphIndex::readers(std::string_view name) const {
  const auto found = readers_.find(name);
  return found == readers_.end() ? std::span<const Reader>() : found->second;
}

Tensor GraphIndex::constant(const Node& node, size_t operand) const {
  if (operand >= node.inputs.size()) return {};
  const auto found = constants_.find(node.inputs[operand]);
  return found == constants_.end() ? Tensor() : found->second;
}

}  // namespace ulpine
