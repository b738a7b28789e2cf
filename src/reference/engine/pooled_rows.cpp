#include "reference/engine/pooled_rows.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

constexpr int64_t kElementsAtATime = 1 << 22;
// Fewer would spend their time on reading the weights.
constexpr int64_t kLeastRowsAtATime = 128;

// One shadow tells little of a row that a few roundings move as a whole. So a row that seems
// quieter than its neighbours gets their noise, up to this many times its own.
constexpr double kMostBorrowed = 2;

Block own_noise(const Value& part, int64_t first, int count) {
  return part.own_noise ? read_block(part.own_noise, first, count) : Block(0);
}

// How many times their own noise the elements of that row are off in the shadow.
double times_own_noise(const Value& part, int64_t first, int64_t columns) {
  double squares = 0;
  for (int64_t at = first; at < first + columns; at += Block::kCapacity) {
    const int count = block_size(at, first + columns);
    const Block own = own_noise(part, at, count);
    const Block times = select(own > 0, read_spread(part, at, count) / own, 0);
    if (!times.uniform()) squares += total(times * times);
  }
  return std::sqrt(squares / static_cast<double>(columns));
}

std::vector<double> noise_of_rows(const Value& part, int64_t rows, int64_t columns) {
  std::vector<double> times(rows);
  parallel_for(rows, 1, [&](int64_t row, int64_t) {
    times[row] = times_own_noise(part, row * columns, columns);
  });
  std::vector<double> sorted;
  std::ranges::copy_if(times, std::back_inserter(sorted), [](double x) { return x > 1; });
  std::ranges::sort(sorted);
  const double usual = sorted.empty() ? 1 : sorted[sorted.size() / 2];
  for (double& each : times) each = std::max({each, std::min(usual, kMostBorrowed * each), 1.0});
  return times;
}

}  // namespace

Value pool_rows(const Value& a, int64_t columns,
                const std::function<Value(const Value&)>& multiply) {
  Shape shape = a.shape();
  const int64_t terms = std::exchange(shape.back(), columns);
  const int64_t rows = element_count(shape) / columns;
  const Value matrix = reshape(a, {rows, terms});
  Value whole(a.dtype, {Tensor(DType::f64, shape)});
  whole.own_noise = Tensor(DType::f32, shape);
  const int64_t most = std::max(kLeastRowsAtATime, kElementsAtATime / columns);
  for (int64_t done = 0; done < rows; done += most) {
    const int64_t count = std::min(most, rows - done);
    const Value part = multiply(slice(matrix, 0, done, count));
    const std::vector<double> times = noise_of_rows(part, count, columns);
    parallel_for(count, 1, [&](int64_t row, int64_t) {
      for (int64_t at = row * columns; at < (row + 1) * columns; at += Block::kCapacity) {
        const int size = block_size(at, (row + 1) * columns);
        Block sigma = times[row] * own_noise(part, at, size);
        if (part.doubts) sigma = select(read_block(part.doubts, at, size), HUGE_VAL, sigma);
        write_block(sigma, whole.own_noise, done * columns + at, size);
        write_block(read_block(part.reference(), at, size), whole.reference(), done * columns + at,
                    size);
      }
    });
  }
  return whole;
}

}  // namespace ulpine
