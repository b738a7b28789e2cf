#pragma once

#include <functional>
#include <vector>

#include "ir/graph.h"

namespace ulpine {

// The node's own branches and bodies, in the order of their attributes' names.
std::vector<const Graph*> subgraphs_of(const Node& node);

inline bool has_subgraph(const Node& node) { return !subgraphs_of(node).empty(); }

// Subgraphs are shared between nodes, so each is replaced by an edited copy.
void edit_subgraphs(Node& node, const std::function<void(Graph&)>& edit);

// These reach any depth. A node comes before those of its subgraphs.
bool any_node(const Graph& graph, const std::function<bool(const Node&)>& test);
void visit_nodes(const Graph& graph, const std::function<void(const Node&)>& visit);

}  // namespace ulpine
