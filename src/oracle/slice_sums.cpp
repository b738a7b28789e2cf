#include "oracle/slice_sums.h"

#include <algorithm>
#include <array>

namespace ulpine {

SliceSums sum_slices(const Shape& shape, const std::function<Block(int64_t, int)>& terms) {
  const int64_t size = element_count(shape);
  SliceSums sums(shape.size() + 1);
  sums[0].resize(1);
  size_t last = 0;  // the last axis that is longer than 1
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    last = axis;
    if (size / shape[axis] >= kSmallestSlice) sums[axis + 1].resize(shape[axis]);
  }
  const int64_t row_length = shape.empty() ? 1 : shape[last];
  double* columns = shape.empty() || sums[last + 1].empty() ? nullptr : sums[last + 1].data();
  std::array<double, Block::kCapacity> values{};
  double row_sum = 0;
  int64_t column = 0;
  for (int64_t first = 0; first < size; first += Block::kCapacity) {
    const auto count = static_cast<int>(std::min<int64_t>(Block::kCapacity, size - first));
    store(terms(first, count), std::span(values).first(count));
    for (int i = 0; i < count; ++i) {
      row_sum += values[i];
      if (columns != nullptr) columns[column] += values[i];
      if (++column < row_length) continue;
      int64_t row = (first + i) / row_length;
      for (size_t axis = last; axis-- > 0; row /= shape[axis]) {
        if (!sums[axis + 1].empty()) sums[axis + 1][row % shape[axis]] += row_sum;
      }
      sums[0][0] += row_sum;
      row_sum = 0;
      column = 0;
    }
  }
  return sums;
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
