#pragma once

#include <set>
#include <string>

#include "ir/graph.h"

namespace ulpine {

// The pads of 16 axes. A larger tensor is data, whatever it decides.
inline constexpr int64_t kLargestStructure = 32;

// The values that are shapes, axes, counts and the like, or that such are plainly computed from.
// Subgraphs are included.
std::set<std::string> structural_values(const Graph& graph);

// Empty for an attribute that holds no tensor.
Tensor tensor_in(const Attribute& attribute);

// Trees, linear models and n-grams are lists of attributes. Empty if the node has no such one.
std::string attribute_with_weights(const Node& node);

}  // namespace ulpine
