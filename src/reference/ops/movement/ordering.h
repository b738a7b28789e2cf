#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// Int64 keys that compare as the elements do, whatever their type. Both zeros are equal, and NaN
// is above all else.
Tensor order_keys(const Tensor& x);

// Where rounding could put each element, as float64.
struct Bounds {
  Tensor low, high;
};

// Both are absent for a value that is free of noise.
Bounds bounds_of(const Value& x);

// The value's doubts as an order inherits them, with kNanOperand for NaN. Absent if there are none.
Tensor order_doubts(const Value& x);

}  // namespace ulpine
