#pragma once

#include <optional>
#include <string_view>

#include "tensor/tensor.h"

// Tensors written as IREE's tools take them.
namespace ulpine {

// "1x3x224x224", "1,3,224,224" or "[1,3,224,224]"; "[]" is a scalar's.
std::optional<Shape> parse_shape(std::string_view text);

// Whether it begins with a shape and a type, such as "2x2xf32".
bool is_literal(std::string_view text);

// "2xi32=1 2", "2x2xf32=[[1,2],[3,4]]", "2x2xf32=0" (one value for all), "2x2xf32" (zeros) or
// "2x2xf32=@file.bin" (raw bytes). IREE's "i8" has no sign, so it is unsigned if `wanted` is.
Tensor parse_literal(std::string_view text, DType wanted = DType::undefined);

}  // namespace ulpine
