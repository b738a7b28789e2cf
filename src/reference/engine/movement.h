#pragma once

#include <functional>
#include <span>

#include "reference/engine/value.h"

// Moving elements without computing: exact, for any dtype, with shadows and doubts following.
namespace ulpine {

// Runs `move` on each lane of the operands, then on their doubts. It is handed tensors of one
// storage type, which need not be the declared one, and must treat elements as opaque bytes.
using Move = std::function<Tensor(std::span<const Tensor>)>;
Value rearrange(std::span<const Value> operands, const Move& move);
Value rearrange(const Value& operand, const std::function<Tensor(const Tensor&)>& move);

// Element i of the result is from[first + i . strides].
Tensor strided_copy(const Tensor& from, const Shape& shape, const Shape& strides,
                    int64_t first = 0);
Tensor broadcast_to(const Tensor& from, const Shape& shape);

Value reshape(const Value& x, const Shape& shape);
Value transpose(const Value& x, std::span<const int64_t> permutation);
Value broadcast_to(const Value& x, const Shape& shape);
// `count` entries along `axis`, from `first` on, `step` apart.
Value slice(const Value& x, int64_t axis, int64_t first, int64_t count, int64_t step = 1);
Value concat(std::span<const Value> parts, int64_t axis);

// Has the shape of `offsets` (int64), each naming an element of the flattened x. A negative
// offset gives the one element of `fill`, or zero if that is `none`.
Value take(const Value& x, const Tensor& offsets, const Value& fill = {});

// The same numbers under a float type that holds them all.
Value relabel(Value x, DType wider);

}  // namespace ulpine
