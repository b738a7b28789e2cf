#pragma once

#include <span>

#include "graph/node_inference.h"

namespace ulpine {

// The value of a Constant node; nothing for another node.
Tensor constant_value(const Node& node);

// The steps of exporters' shape arithmetic that ONNX's own propagation lacks. Gives nothing unless
// the inputs are known and the output is a few integers.
Tensor fold_shape_arithmetic(const Node& node, std::span<const Known> inputs, const Type& output);

}  // namespace ulpine
