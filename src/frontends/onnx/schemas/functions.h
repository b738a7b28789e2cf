#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace ulpine {

struct FunctionBody {
  // Has one input and one output for each of the node's, in order. Those that the node leaves out
  // have an empty name, here and wherever the body uses them.
  Graph graph;
  Opsets opsets;
};

bool is_local_function(const Node& node, const LocalFunctions* functions);

// What defines `node`: a function of the model, or else the body in its ONNX schema, with the
// node's attributes and their defaults filled in. `input_types` has one entry for each input.
std::optional<FunctionBody> function_body(const Node& node, std::span<const Type> input_types,
                                          const Opsets& opsets, const LocalFunctions* functions);

// Without doc strings and metadata, where exporters leave stack traces.
std::shared_ptr<const LocalFunctions> without_notes(const LocalFunctions& functions);

}  // namespace ulpine
