#pragma once

#include <algorithm>
#include <functional>

#include "reference/engine/value.h"
#include "reference/simd/block.h"

// Tensors, a block at a time.
namespace ulpine {

// The size of the block that starts at `first`, among elements that end at `last`.
inline int block_size(int64_t first, int64_t last) {
  return static_cast<int>(std::min<int64_t>(Block::kCapacity, last - first));
}

// Calls body(first, count) for each block of `size` elements, on any thread.
void for_each_block(int64_t size, const std::function<void(int64_t, int)>& body);

// Any dtype is read as doubles.
void read_run(const Tensor& tensor, int64_t first, double* to, int count);
Block read_block(const Tensor& tensor, int64_t first, int count);
// The tensor is float64 or float32.
void write_block(const Block& block, const Tensor& tensor, int64_t first, int count);

// The standard deviation of the shadows.
Block read_spread(const Value& value, int64_t first, int count);

// A float64 tensor whose blocks are block(first, count).
Tensor tabulate(const Shape& shape, const std::function<Block(int64_t, int)>& block);
// Whether `test` holds for some element.
bool any_element(const Tensor& tensor, const std::function<Block(const Block&)>& test);

}  // namespace ulpine
