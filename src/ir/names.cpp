#include "ir/names.h"

#include <algorithm>

#include "ir/subgraphs.h"

namespace ulpine {

bool is_read(const Graph& graph, const std::string& value) {
  return std::ranges::any_of(
      graph.nodes, [&](const Node& node) { return std::ranges::count(node.inputs, value) > 0; });
}

void Renaming::apply(std::string& name) const {
  if (name.empty()) return;
  const auto found = outer.find(name);
  name = found == outer.end() ? prefix + name : found->second;
}

void Renaming::apply(Graph& graph) const {
  graph.types.clear();
  for (ValueInfo& input : graph.inputs) apply(input.name);
  for (ValueInfo& output : graph.outputs) apply(output.name);
  for (Initializer& initializer : graph.initializers) apply(initializer.name);
  for (Node& node : graph.nodes) {
    for (std::string& name : node.inputs) apply(name);
    for (std::string& name : node.outputs) apply(name);
    edit_subgraphs(node, [&](Graph& body) { apply(body); });
  }
}

}  // namespace ulpine
