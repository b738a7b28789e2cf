#include "oracle/slice_sums.h"
#include "reference/engine/blocks.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace ulpine {

namespace {

// The total of the values, each of which is also added to its column's sum, if there are any.
double add_run(const double* values, int64_t count, double* columns) {
  if (columns != nullptr) std::transform(values, values + count, columns, columns, std::plus<>());
  std::array<double, Block::kPadding> partial{};
  int64_t i = 0;
  for (; i + Block::kPadding <= count; i += Block::kPadding) {
    for (int j = 0; j < Block::kPadding; ++j) partial[j] += values[i + j];
  }
  return std::accumulate(values + i, values + count,
                         std::accumulate(partial.begin(), partial.end(), 0.0));
}

}  // namespace

std::vector<SliceSums> sum_slices(const Shape& shape, size_t sums, const SliceTerms& terms) {
  const int64_t size = element_count(shape);
  SliceSums zeros(shape.size() + 1);
  zeros[0].resize(1);
  size_t last = 0;  // the last axis that is longer than 1
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    last = axis;
    if (size / shape[axis] >= kSmallestSlice) zeros[axis + 1].resize(shape[axis]);
  }
  const int64_t row_length = shape.empty() ? 1 : shape[last];
  const bool by_column = !shape.empty() && !zeros[last + 1].empty();
  std::vector<SliceSums> all(sums, zeros);
  std::vector<Block> blocks(sums);
  std::vector<std::pair<size_t, int64_t>> rows;  // the slices that hold the current row
  for (int64_t first = 0; first < size; first += Block::kCapacity) {
    const int count = block_size(first, size);
    terms(first, count, blocks);
    for (int64_t at = 0, length = 0; at < count; at += length) {
      const int64_t column = (first + at) % row_length;
      length = std::min(count - at, row_length - column);
      rows.clear();
      int64_t row = (first + at) / row_length;
      for (size_t axis = last; axis-- > 0; row /= shape[axis]) {
        if (!zeros[axis + 1].empty()) rows.emplace_back(axis + 1, row % shape[axis]);
      }
      for (size_t k = 0; k < sums; ++k) {
        const double run = add_run(blocks[k].data() + at, length,
                                   by_column ? all[k][last + 1].data() + column : nullptr);
        for (const auto& [group, index] : rows) all[k][group][index] += run;
        all[k][0][0] += run;
      }
    }
  }
  return all;
}

void blend(SliceSums& to, double keep, const SliceSums& from, double take, bool squared) {
  to.resize(from.size());
  for (size_t group = 0; group < from.size(); ++group) {
    to[group].resize(from[group].size());
    for (size_t i = 0; i < from[group].size(); ++i) {
      const double term = from[group][i];
      to[group][i] = to[group][i] * keep + (squared ? term * term : term) * take;
    }
  }
}

}  // namespace ulpine
