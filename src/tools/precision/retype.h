#pragma once

#include "ir/graph.h"

// The same model in another float type.
namespace ulpine::precision {

// With `to` in place of `from`, and no cast added. Throws Unsupported if ONNX does not allow it.
Model retyped(Model model, DType from, DType to);

// With float64 for every float of 16 bits or more. Only the reference can run it.
Model widened(Model model);

// Makes a node that names or holds the type `from` name or hold `to`.
void retype_attributes(Node& node, DType from, DType to);

// Infers the types of the outputs and of all inner values again. Throws InputError.
void revalidate(Model& model);

}  // namespace ulpine::precision
