#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// 'node "conv1" (Conv)'
std::string describe(const Node& node);

// Puts each node after those that it reads from, moving as few as it can, and says if any moved.
// Throws InputError for a cycle.
bool sort_nodes(std::vector<Node>& nodes);

// The values of enclosing graphs that the node's subgraphs read, at any depth, each once.
std::vector<std::string> captured_names(const Node& node);

// The ZipMap whose maps this value is, or null. Our type for those is that of a matrix.
const Node* zip_map_behind(const Graph& graph, std::string_view name);

// A model of that node alone. `inputs` has one entry for each of the node's, followed by one for
// each captured name if it has subgraphs. The model's inputs keep those names and that order,
// without the ones left out or repeated; its outputs are the node's named ones, and have no type.
Model single_node_model(const Node& node, const Opsets& opsets, std::span<const Data> inputs);

}  // namespace ulpine
