#include "reference/engine/pooled_rows.h"

#include <algorithm>
#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

constexpr int64_t kElementsAtATime = 1 << 22;
// Fewer would spend their time on reading the weights.
constexpr int64_t kLeastRowsAtATime = 128;

// Of the row that starts at `first` in `part`, and at `to` in `whole`.
void pool_row(const Value& part, int64_t first, int64_t columns, const Value& whole, int64_t to) {
  const auto blocks = [&](const auto& body) {
    for (int64_t at = 0; at < columns; at += Block::kCapacity) body(at, block_size(at, columns));
  };
  const auto own_noise = [&](int64_t at, int count) {
    return part.own_noise ? read_block(part.own_noise, first + at, count) : Block(0);
  };
  double squares = 0;
  blocks([&](int64_t at, int count) {
    const Block own = own_noise(at, count);
    const Block times_own = select(own > 0, read_spread(part, first + at, count) / own, 0);
    if (!times_own.uniform()) squares += total(times_own * times_own);
  });
  const double times_own = std::sqrt(squares / static_cast<double>(columns));
  blocks([&](int64_t at, int count) {
    Block sigma = max(times_own, 1) * own_noise(at, count);
    if (part.doubts) sigma = select(read_block(part.doubts, first + at, count), HUGE_VAL, sigma);
    write_block(sigma, whole.own_noise, to + at, count);
    write_block(read_block(part.reference(), first + at, count), whole.reference(), to + at, count);
  });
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
    parallel_for(count, 1, [&](int64_t row, int64_t) {
      pool_row(part, row * columns, columns, whole, (done + row) * columns);
    });
  }
  return whole;
}

}  // namespace ulpine
