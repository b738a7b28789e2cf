#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// ONNX's MatMul, for floats and integers.
Value matmul(Context& context, const Value& a, const Value& b);
// a times b with b's last two axes swapped, without making that copy. Both have rank 2 or more.
Value matmul_transposed(Context& context, const Value& a, const Value& b);

}  // namespace ulpine
