#include "ir/subgraphs.h"

namespace ulpine {

std::vector<const Graph*> subgraphs_of(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, value] : node.attributes) {
    const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value);
    if (graph != nullptr) graphs.push_back(graph->get());
  }
  return graphs;
}

void edit_subgraphs(Node& node, const std::function<void(Graph&)>& edit) {
  for (auto& [name, value] : node.attributes) {
    auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value);
    if (graph == nullptr) continue;
    const auto copy = std::make_shared<Graph>(**graph);
    edit(*copy);
    *graph = copy;
  }
}

bool any_node(const Graph& graph, const std::function<bool(const Node&)>& test) {
  for (const Node& node : graph.nodes) {
    if (test(node)) return true;
    for (const Graph* inner : subgraphs_of(node)) {
      if (any_node(*inner, test)) return true;
    }
  }
  return false;
}

void visit_nodes(const Graph& graph, const std::function<void(const Node&)>& visit) {
  any_node(graph, [&](const Node& node) {
    visit(node);
    return false;
  });
}

}  // namespace ulpine
