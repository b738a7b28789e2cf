#pragma once

#include "reference/engine/elementwise.h"

// Operators that jump. Where rounding could put an operand on either side, shadows take both.
namespace ulpine {

// Rule::steps for a staircase whose steps are `height` high, given its values at both ends of the
// operand's reach.
void staircase_noise(Noise& n, const Block& at_low, const Block& at_high, const Block& height);

Value floor(Context& context, const Value& x);
Value round_even(Context& context, const Value& x);
Value less(Context& context, const Value& a, const Value& b);
Value equal(Context& context, const Value& a, const Value& b);
Value where(Context& context, const Value& condition, const Value& if_true, const Value& if_false);

}  // namespace ulpine
