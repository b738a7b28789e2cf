#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "reference/simd/block.h"
#include "tensor/tensor.h"

namespace ulpine {

// One sum for each slice of a tensor: [0][0] is of all elements, and [axis + 1][index] is of those
// with that index along that axis. An axis whose slices are too small to test has none.
using SliceSums = std::vector<std::vector<double>>;

// Fewer elements say no more together than each does alone.
constexpr int64_t kSmallestSlice = 32;

// Several such sums in one pass. `terms` fills one block for each, of the elements that start at
// the given one; none may be uniform. The tensor is not empty.
using SliceTerms = std::function<void(int64_t first, int count, std::span<Block> terms)>;
std::vector<SliceSums> sum_slices(const Shape& shape, size_t sums, const SliceTerms& terms);

// to = to * keep + f(from) * take, for each slice. `to` may be empty at first.
void blend(SliceSums& to, double keep, const SliceSums& from, double take, bool squared);

}  // namespace ulpine
