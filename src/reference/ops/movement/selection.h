#pragma once

#include <span>

#include "reference/engine/value.h"

// What the operators that pick elements by position have in common.
namespace ulpine {

// Stands where no element is to be picked.
constexpr int64_t kNowhere = -1;

struct Positions {
  Tensor at;      // int64, counted from the front; kNowhere for a doubted index out of range
  Tensor doubts;  // of the same shape; absent if there are none
};

// Index i, in row-major order, counts along an axis of size limits[i % limits.size()].
// Refuses one that is out of range, unless rounding could have put it there.
Positions resolve_indices(const Value& indices, std::span<const int64_t> limits);

// The slices of x at `positions` (int64, of any shape, which takes the place of `axis`).
// kNowhere gives the one element of `fill`, or zeros if that is `none`.
Value pick(const Value& x, int64_t axis, const Tensor& positions, const Value& fill = {});

// For each element of `at`, the offset in `data` of the element that has the same coordinates,
// but that position along `axis`.
Tensor element_offsets(const Tensor& at, const Shape& data, int64_t axis);

// The last axis of `at` holds coordinates along the axes of `data` that follow its `batch_axes`.
// Gives the number of the slice that each such tuple names, and the doubts of the whole tuple.
Positions slice_numbers(const Value& indices, const Shape& data, int64_t batch_axes);

// Flags with size 1 along `axis`: all that are set anywhere along it.
Tensor merge_doubts(const Tensor& flags, int64_t axis);
// Shapes flags for broadcasting: `before` axes of size 1, their own, then `after` more.
Tensor align_doubts(const Tensor& flags, int64_t before, int64_t after);

// A tensor that is int64 and holds position(i) at i.
template <typename Function>
Tensor index_table(Shape shape, Function position) {
  Tensor table(DType::i64, std::move(shape));
  for (int64_t i = 0; i < table.size(); ++i) table.data<int64_t>()[i] = position(i);
  return table;
}

// The shape with `axis` replaced by any number of others.
Shape replace_axis(const Shape& shape, int64_t axis, const Shape& others);
// Refuses two operands that must have one type and do not.
void require_same_type(const Value& a, const Value& b);

}  // namespace ulpine
