#include "reference/engine/blocks.h"

#include <atomic>
#include <cmath>

#include "reference/engine/integers.h"
#include "reference/parallel.h"
#include "reference/simd/panels.h"

namespace ulpine {
namespace {

// Past 2^53, neighbouring integers are one double.
Block wide_integer_spread(const Value& value, int64_t first, int count) {
  Block spread = Block::of_size(count);
  for (int i = 0; i < count; ++i) {
    const Wide reference = widen(value.reference().integer_at(first + i), value.dtype);
    double squares = 0;
    for (size_t lane = 1; lane < value.lanes.size(); ++lane) {
      const Wide shadow = widen(value.lanes[lane].integer_at(first + i), value.dtype);
      squares += std::pow(static_cast<double>(shadow - reference), 2);
    }
    spread.data()[i] = std::sqrt(squares / static_cast<double>(value.lanes.size() - 1));
  }
  return spread;
}

}  // namespace

void for_each_block(int64_t size, const std::function<void(int64_t, int)>& body) {
  constexpr int64_t kGrain = int64_t{16} * Block::kCapacity;
  parallel_for(size, kGrain, [&](int64_t first, int64_t last) {
    for (; first < last; first += Block::kCapacity) {
      body(first, block_size(first, last));
    }
  });
}

void read_run(const Tensor& tensor, int64_t first, double* to, int count) {
  switch (tensor.dtype()) {
    case DType::f64: return copy_run(tensor.data<double>() + first, to, count);
    case DType::f32: return copy_run(tensor.data<float>() + first, to, count);
    default: return tensor.read(first, std::span(to, count));
  }
}

Block read_block(const Tensor& tensor, int64_t first, int count) {
  Block block = Block::of_size(count);
  read_run(tensor, first, block.data(), count);
  return block;
}

void write_block(const Block& block, const Tensor& tensor, int64_t first, int count) {
  if (tensor.dtype() == DType::f32)
    return store(block, std::span(tensor.data<float>() + first, count));
  store(block, std::span(tensor.data<double>() + first, count));
}

Block read_spread(const Value& value, int64_t first, int count) {
  if (!value.noisy()) return 0;
  if (value.dtype == DType::i64 || value.dtype == DType::u64) {
    return wide_integer_spread(value, first, count);
  }
  const Block reference = read_block(value.reference(), first, count);
  Block squares;
  for (size_t lane = 1; lane < value.lanes.size(); ++lane) {
    add_squared_deviation(squares, read_block(value.lanes[lane], first, count), reference);
  }
  return rough_sqrt(squares * (1.0 / static_cast<double>(value.lanes.size() - 1)));
}

Tensor tabulate(const Shape& shape, const std::function<Block(int64_t, int)>& block) {
  Tensor result(DType::f64, shape);
  for_each_block(result.size(), [&](int64_t first, int count) {
    write_block(block(first, count), result, first, count);
  });
  return result;
}

bool any_element(const Tensor& tensor, const std::function<Block(const Block&)>& test) {
  std::atomic<bool> found = false;
  for_each_block(tensor.size(), [&](int64_t first, int count) {
    if (!found && any(test(read_block(tensor, first, count)))) found = true;
  });
  return found;
}

}  // namespace ulpine
