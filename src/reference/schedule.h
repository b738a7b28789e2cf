#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ulpine {

struct ScheduledNode {
  const Node* node;
  std::vector<std::string> reads;  // its inputs, and what its subgraphs capture
  std::vector<std::string> frees;  // values that nothing after it reads
  bool leads_to_output = false;    // through nodes that only move elements, if any
};

struct Kernel;

// Null if the node is a function, or is not known.
const Kernel* find_kernel(const Node& node);

// The nodes in the order of the graph, except that those computed from weights alone wait until
// they are needed: dequantising every weight first would hold them all at once, with shadows.
std::vector<ScheduledNode> schedule(const Graph& graph);

}  // namespace ulpine
