#include "tools/compare/loss.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "reference/engine/blocks.h"
#include "reference/parallel.h"

namespace ulpine::diff {
namespace {

// Probabilities in 16 bits or on a grid sum to 1 only roughly.
constexpr double kSumSlack = 0.02;
constexpr int64_t kElementsOfAPart = 1 << 15;

Loss loss_in(const Block& a, const Block& b, double limit) {
  const Block errors = b - a;
  Loss loss{{a.size(), total(a * a), total(errors * errors), total(errors * a)},
            a.size(),
            0,
            largest(abs(errors)),
            largest(abs(a))};
  if (std::isfinite(loss.max_abs_error) && loss.largest <= limit) return loss;
  loss = {};
  for (int i = 0; i < a.size(); ++i) {
    const bool is_number = std::isfinite(a[i]);
    if (is_number && std::abs(a[i]) > limit) continue;
    const double error = apart(a[i], b[i]);
    loss.add(is_number && std::isfinite(b[i]) ? errors[i] : error, is_number ? a[i] : 0);
    loss.max_abs_error = std::max(loss.max_abs_error, error);
    if (!is_number) continue;
    ++loss.numbers;
    loss.lost += std::isfinite(b[i]) ? 0 : 1;
    loss.largest = std::max(loss.largest, std::abs(a[i]));
  }
  return loss;
}

bool are_probabilities(std::span<const double> row) {
  return std::ranges::min(row) >= 0 &&
         std::abs(std::reduce(row.begin(), row.end()) - 1) <= kSumSlack;
}

void normalise_to_logarithms(std::vector<double>& row, bool probabilities) {
  if (probabilities) {
    for (double& value : row) value = std::log(std::max(value, 0.0));
  }
  const double highest = std::ranges::max(row);
  double sum = 0;
  for (const double value : row) sum += std::exp(value - highest);
  for (double& value : row) value -= highest + std::log(sum);
}

std::vector<size_t> top_classes(std::span<const double> row) {
  std::vector<size_t> classes(row.size());
  std::iota(classes.begin(), classes.end(), 0);
  const int64_t count = std::min(Agreement::kTop, std::ssize(row));
  std::ranges::partial_sort(classes, classes.begin() + count, {},
                            [&](size_t i) { return std::pair(-row[i], i); });
  classes.resize(count);
  return classes;
}

}  // namespace

bool identical(const Data& a, const Data& b) {
  return a.kind == b.kind &&
         std::ranges::equal(tensors_in(a), tensors_in(b), [](const Tensor& x, const Tensor& y) {
           return x.dtype() == y.dtype() && x.shape() == y.shape() &&
                  (x.bytes() == y.bytes() || x.size() == 0 ||
                   std::memcmp(x.bytes(), y.bytes(), x.byte_size()) == 0);
         });
}

Loss& Loss::operator+=(const Loss& more) {
  ErrorSums::operator+=(more);
  numbers += more.numbers;
  lost += more.lost;
  max_abs_error = std::max(max_abs_error, more.max_abs_error);
  largest = std::max(largest, more.largest);
  return *this;
}

Loss loss_of(const Data& a, const Data& b, double limit) {
  Loss loss;
  for (size_t i = 0; i < tensors_in(a).size(); ++i) {
    const Tensor& x = tensors_in(a)[i];
    const Tensor& y = tensors_in(b)[i];
    // Summed in order, so that the result does not depend on the threads.
    std::vector<Loss> parts((x.size() + kElementsOfAPart - 1) / kElementsOfAPart);
    parallel_for(x.size(), kElementsOfAPart, [&](int64_t first, int64_t last) {
      Loss& part = parts[first / kElementsOfAPart];
      for (; first < last; first += Block::kCapacity) {
        const int count = block_size(first, last);
        part += loss_in(read_block(x, first, count), read_block(y, first, count), limit);
      }
    });
    for (const Loss& part : parts) loss += part;
  }
  return loss;
}

Agreement& Agreement::operator+=(const Agreement& more) {
  classes = std::max(classes, more.classes);
  rows += more.rows;
  same_first += more.same_first;
  shared_top += more.shared_top;
  divergence += more.divergence;
  return *this;
}

Agreement agreement_of(const Tensor& a, const Tensor& b) {
  Agreement sums{.classes = a.shape().back()};
  std::vector<double> p(a.shape().back());
  std::vector<double> q(p.size());
  const auto is_broken = [](double value) { return std::isnan(value) || value == HUGE_VAL; };
  for (int64_t first = 0; first < a.size(); first += std::ssize(p)) {
    a.read(first, p);
    b.read(first, q);
    if (std::ranges::any_of(p, is_broken) || std::isinf(std::ranges::max(p))) continue;
    ++sums.rows;
    if (std::ranges::any_of(q, is_broken)) {
      sums.divergence = HUGE_VAL;
      continue;
    }
    const std::vector<size_t> ours = top_classes(p);
    const std::vector<size_t> theirs = top_classes(q);
    sums.same_first += ours.front() == theirs.front() ? 1 : 0;
    for (const size_t chosen : ours) {
      sums.shared_top += static_cast<double>(std::ranges::count(theirs, chosen)) /
                         static_cast<double>(ours.size());
    }
    const bool probabilities = are_probabilities(p);
    normalise_to_logarithms(p, probabilities);
    normalise_to_logarithms(q, probabilities);
    double divergence = 0;
    for (size_t i = 0; i < p.size(); ++i) {
      if (std::isinf(p[i])) continue;
      divergence += std::isfinite(q[i]) ? std::exp(p[i]) * (p[i] - q[i]) : HUGE_VAL;
    }
    sums.divergence += std::max(divergence, 0.0);
  }
  return sums;
}

}  // namespace ulpine::diff
