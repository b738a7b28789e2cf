#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// A sequence's type has no shape, as its items may differ.
Type type_of(const Data& value);

// Empty unless every dimension is known.
std::optional<Shape> static_shape(const Type& type);

// Whether some dimension is known to be 0.
bool has_no_elements(const Type& type);

// Whether the type allows that shape.
bool fits(const Shape& shape, const Type& type);

// The shapes of each value's tensors: equal for the inputs that one compilation can serve.
using Shapes = std::vector<std::vector<Shape>>;
Shapes shapes_of(std::span<const Data> values);

// "float32[N,3,?]", "sequence of float32[2]"
std::string describe(const Type& type);
std::string describe(const Data& value);

}  // namespace ulpine
