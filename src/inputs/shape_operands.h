#pragma once

#include <map>
#include <string>

#include "inputs/graph_index.h"

namespace ulpine {

// A value of this type for an operand that is a shape, axes or the like. Where the model declares
// the node's output shape, it is the value that gives it. Nothing if we know of no such value.
Tensor pick_shape_operand(const GraphIndex::Reader& reader, DType dtype, const Shape& shape,
                          const std::map<std::string, Type, std::less<>>& types);

}  // namespace ulpine
