#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace ulpine::repro {

// The values that are shapes, axes, counts and the like, or that such are plainly computed from.
// Subgraphs are included.
std::set<std::string> structural_values(const Graph& graph);

}  // namespace ulpine::repro
