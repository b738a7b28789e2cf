#pragma once

#include <span>
#include <vector>

#include "tensor/tensor.h"

// All of these throw InputError on operands that no valid model could give them.
namespace ulpine {

Shape broadcast_shapes(const Shape& a, const Shape& b);
Shape strides_of(const Shape& shape);
// Strides that read a tensor of shape `from` as if it had the shape `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);

// Counts a negative axis from the end.
int64_t resolve_axis(int64_t axis, int64_t rank);
// In the order given; refuses an axis named twice.
std::vector<int64_t> resolve_axes(std::span<const int64_t> axes, int64_t rank);
// first, first + 1, ..., last - 1
std::vector<int64_t> axis_range(int64_t first, int64_t last);
// The product of shape[first, last).
int64_t extent(const Shape& shape, int64_t first, int64_t last);

// Steps `index` to the next position in row-major order. False once it wraps round to zeros.
bool advance(std::span<int64_t> index, std::span<const int64_t> shape);

}  // namespace ulpine
