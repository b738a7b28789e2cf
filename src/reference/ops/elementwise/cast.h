#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// ONNX's Cast. `saturate` matters to 8-bit floats only.
Value cast(Context& context, const Value& x, DType to, bool saturate = true);

// An attribute, which a backend may or may not round to the type of the tensor that it meets.
Value rounded_constant(Context& context, DType dtype, double value);

}  // namespace ulpine
