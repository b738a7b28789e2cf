#include "reference/engine/fold.h"

#include <cmath>
#include <utility>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

// `across` folds one block to a number, and `combine` takes two blocks or two numbers.
template <typename Combine>
Tensor fold_terms(const Fold& fold, const Fold::Terms& terms, double neutral,
                  double (*across)(const Block&), Combine combine) {
  if (!fold.terms_last) {
    return tabulate(fold.shape, [&](int64_t first, int count) {
      Block result = neutral;
      for (int64_t term = 0; term < fold.count; ++term) {
        result = combine(result, terms(term * fold.results + first, count));
      }
      return result;
    });
  }
  Tensor results(DType::f64, fold.shape);
  parallel_for(fold.results, 4096 / (fold.count + 1), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      double result = neutral;
      for (int64_t term = 0; term < fold.count; term += Block::kCapacity) {
        const int count = block_size(term, fold.count);
        result = combine(result, across(terms(row * fold.count + term, count)));
      }
      results.data<double>()[row] = result;
    }
  });
  return results;
}

struct Larger {
  Block operator()(const Block& a, const Block& b) const { return max(a, b); }
  double operator()(double a, double b) const { return a > b || std::isnan(a) ? a : b; }
};

}  // namespace

Fold::Fold(const Value& x, std::span<const int64_t> axes) : shape(x.shape()) {
  std::vector<int64_t> reduced = resolve_axes(axes, x.rank());
  std::ranges::sort(reduced);
  std::vector<int64_t> order;
  count = 1;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(reduced, axis)) {
      count *= std::exchange(shape[axis], 1);
    } else {
      order.push_back(axis);
    }
  }
  results = element_count(shape);
  // Whichever way the runs are long.
  terms_last = count >= 16 || results < 8;
  order.insert(terms_last ? order.end() : order.begin(), reduced.begin(), reduced.end());
  values = reshape(transpose(Value(x.dtype, x.lanes, x.doubts), order),
                   terms_last ? Shape{results, count} : Shape{count, results});
}

Tensor Fold::sum(const Terms& terms) const {
  return fold_terms(*this, terms, 0, total, std::plus<>());
}

Tensor Fold::max(const Terms& terms) const {
  return fold_terms(*this, terms, -HUGE_VAL, largest, Larger());
}

Tensor Fold::doubts() const {
  if (!values.doubts) return {};
  Tensor flags = Tensor::zeros(DType::u8, shape);
  const auto* from = values.doubts.data<uint8_t>();
  for (int64_t i = 0; i < values.size(); ++i) {
    if (from[i] != 0) flags.data<uint8_t>()[terms_last ? i / count : i % results] |= from[i];
  }
  return flags;
}

}  // namespace ulpine
