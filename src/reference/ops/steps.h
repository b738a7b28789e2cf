#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

// Operators that jump. Where rounding could put an operand on either side, shadows take both.
namespace ulpine {

Value floor(Context& context, const Value& x);
Value round_even(Context& context, const Value& x);
Value less(Context& context, const Value& a, const Value& b);
Value equal(Context& context, const Value& a, const Value& b);
Value where(Context& context, const Value& condition, const Value& if_true, const Value& if_false);

}  // namespace ulpine
