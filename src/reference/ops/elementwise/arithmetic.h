#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

// Each is the ONNX operator of that meaning, with broadcasting and with its rounding, for floats
// and integers. An operator written in terms of these needs no noise rule of its own.
namespace ulpine {

Value add(Context& context, const Value& a, const Value& b);
Value subtract(Context& context, const Value& a, const Value& b);
Value multiply(Context& context, const Value& a, const Value& b);
Value divide(Context& context, const Value& a, const Value& b);
Value power(Context& context, const Value& base, const Value& exponent);
Value maximum(Context& context, const Value& a, const Value& b);
Value minimum(Context& context, const Value& a, const Value& b);
Value negate(Context& context, const Value& x);
Value absolute(Context& context, const Value& x);

// x times a constant, which is left out if it is 1.
Value scale(Context& context, const Value& x, double factor);
// Counts as rounded even where the result is exact, as backends rearrange what it is part of.
Value rounded(Context& context, const Value& x);

}  // namespace ulpine
