#pragma once

#include "reference/engine/call.h"

namespace ulpine {

// ONNX's Conv with the attributes of `call`, for floats and integers. `bias` may be `none`.
Value convolve(Call& call, const Value& x, const Value& weights, const Value& bias);

}  // namespace ulpine
