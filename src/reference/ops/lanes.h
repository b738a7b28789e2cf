#pragma once

#include "reference/engine/call.h"
#include "reference/simd/block.h"

// For kernels that loop over lanes themselves.
namespace ulpine {

// Refuses an operand that is given and has another shape.
void expect_shape(const Call& call, size_t index, const Shape& shape);

// A float operand as a backend may hold it, with every lane stored as float64.
Value held_as_doubles(Context& context, const Value& x);

// Ends such a kernel: adds noise of `sigma` (float64, in units of u), part of it shared by all
// elements (Rule::shared_draw), and looks for overflow.
Value with_rounding(Context& context, const Value& y, const Tensor& sigma);

// The doubts of `count` elements, `step` apart, and kNanOperand if any of them is not finite.
// x is stored as float64.
uint8_t joint_doubts(const Value& x, int64_t first, int64_t count, int64_t step = 1);

// Flags the elements of a float value whose reference passes `test`.
Value doubt_where(Context& context, const Value& x, Doubt why,
                  const std::function<Block(const Block&)>& test);

// Whether sums that grow to this size may overflow in a backend's accumulators.
inline bool overflows_accumulator(double size, const Format& format) {
  return size >= std::max(format.overflow, float_format(DType::f32).largest);
}

// `usual`, except that where `open` (bool, broadcast) is set a backend may give `other`
// (Rule::steps).
Value either(Context& context, const Tensor& open, const Value& usual, const Value& other);

}  // namespace ulpine
