#pragma once

#include "tensor/tensor.h"

// bfloat16, float8 and the 4-bit and 2-bit types, which numpy cannot name.
namespace ulpine {

bool numpy_can_name(DType dtype);

// Such a type is saved as its bits, in integers of its size, or widened without loss. If `saved`
// can be either, gives it the type `wanted`. Otherwise it is returned as it is.
Tensor restore_narrow_type(const Tensor& saved, DType wanted);

// In the type `wanted` if that holds each of its values, and otherwise as it is.
Tensor converted_exactly(const Tensor& saved, DType wanted);

}  // namespace ulpine
