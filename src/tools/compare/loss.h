#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "oracle/error_sums.h"
#include "tensor/data.h"

// How far B's values are from A's.
namespace ulpine::diff {

// Calls visit(index, a, b) for the elements of two tensors of one size.
template <typename Visit>
void visit_both(const Tensor& a, const Tensor& b, const Visit& visit) {
  constexpr int64_t kRun = 1024;
  std::array<double, kRun> left;
  std::array<double, kRun> right;
  for (int64_t first = 0; first < a.size(); first += kRun) {
    const int64_t count = std::min(kRun, a.size() - first);
    a.read(first, std::span(left).first(count));
    b.read(first, std::span(right).first(count));
    for (int64_t i = 0; i < count; ++i) visit(first + i, left[i], right[i]);
  }
}

// 0 for NaN beside NaN, and infinite where only one is finite.
inline double apart(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
}

// In type, shape and every bit.
bool identical(const Data& a, const Data& b);

// A's values are the truth. The noise is infinite if only one of two elements is finite.
struct Loss : ErrorSums {
  int64_t numbers = 0;  // finite in A
  int64_t lost = 0;     // of those, not finite in B
  double max_abs_error = 0;
  double largest = 0;  // of A's finite magnitudes

  Loss& operator+=(const Loss& more);
};

// For values of one size. Finite elements of A that are larger than `limit` are left out.
Loss loss_of(const Data& a, const Data& b, double limit = HUGE_VAL);

// Sums over the rows of a classifier's output.
struct Agreement {
  static constexpr int64_t kTop = 5;

  int64_t classes = 0;
  int64_t rows = 0;
  double same_first = 0;
  double shared_top = 0;  // the share of A's top five that is among B's
  double divergence = 0;  // KL(A || B), in nats

  Agreement& operator+=(const Agreement& more);
};

// Classes lie along the last axis. Rows that sum to 1 are probabilities, and others are logits.
Agreement agreement_of(const Tensor& a, const Tensor& b);

}  // namespace ulpine::diff
