#pragma once

#include <functional>
#include <span>

#include "reference/engine/value.h"
#include "reference/simd/block.h"

namespace ulpine {

// A value laid out for reducing some of its axes, as a matrix of terms by results.
struct Fold {
  Fold(const Value& x, std::span<const int64_t> axes);

  using Terms = std::function<Block(int64_t first, int count)>;  // a run of `values`' elements
  Tensor sum(const Terms& terms) const;
  Tensor max(const Terms& terms) const;  // NaN if a term is
  // Each result has the doubts of all its terms.
  Tensor doubts() const;

  Shape shape;  // of the results; reduced axes have size 1
  int64_t results = 0;
  int64_t count = 0;        // of terms in each
  bool terms_last = false;  // whether `values` is [results, count], or else [count, results]
  Value values;
};

}  // namespace ulpine
