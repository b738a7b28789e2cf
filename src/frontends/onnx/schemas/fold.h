#pragma once

#include <span>

#include "frontends/onnx/schemas/node_inference.h"

namespace ulpine {

// The value of a Constant node; nothing for another node.
Tensor constant_value(const Node& node);

// A step of the arithmetic that exporters do on shapes; ONNX has it only from opset 13. Gives
// nothing unless the inputs are known and the output is a few integers.
Tensor fold_shape_arithmetic(const Node& node, std::span<const Known> inputs, const Type& output);

}  // namespace ulpine
