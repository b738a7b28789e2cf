#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// ONNX's Cast. `saturate` matters to 8-bit floats only.
Value cast(Context& context, const Value& x, DType to, bool saturate = true);

}  // namespace ulpine
