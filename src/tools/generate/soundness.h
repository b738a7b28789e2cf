#pragma once

#include <string>

#include "ir/graph.h"

// What ONNX's checker lets through, although the specification's text or every runtime rules it
// out, or leaves it open. A backend that fails on it has no bug to file.
namespace ulpine {

// Needs the graph's types.
bool has_sound_nodes(const Graph& graph);

// Whether the value suits each node that reads it.
bool is_sound_operand(const Graph& graph, const std::string& name, const Tensor& value);

}  // namespace ulpine
