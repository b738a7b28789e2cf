#include <algorithm>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

// Up to this size, backends may expand the determinant by cofactors.
constexpr int64_t kLargestExpanded = 4;

// Gaussian elimination with partial pivoting, of the matrix or of its transpose. If `squares` is
// given, each entry's receives the squares of all that was rounded while that entry was updated.
double eliminate(const double* matrix, int64_t n, bool transposed, double* squares = nullptr) {
  std::vector<double> a(matrix, matrix + n * n);
  const int64_t down = transposed ? 1 : n, across = transposed ? n : 1;
  Shape rows = axis_range(0, n);
  double fraction = 1;
  int exponent = 0;  // apart, so that no partial product overflows
  for (int64_t k = 0; k < n; ++k) {
    const auto in_column = [&](int64_t row) { return a[row * down + k * across]; };
    const auto best = std::ranges::max_element(
        rows.begin() + k, rows.end(), {}, [&](int64_t row) { return std::abs(in_column(row)); });
    if (best != rows.begin() + k) fraction = -fraction;
    std::swap(*best, rows[k]);
    const double pivot = in_column(rows[k]);
    int gained = 0;
    fraction = std::frexp(fraction * pivot, &gained);
    if (std::isfinite(fraction)) exponent += gained;
    for (int64_t i = k + 1; i < n && pivot != 0; ++i) {
      const double factor = in_column(rows[i]) / pivot;
      for (int64_t j = k; j < n && factor != 0; ++j) {
        const int64_t at = rows[i] * down + j * across;
        const double term = factor * a[rows[k] * down + j * across];
        a[at] -= term;
        if (squares != nullptr) squares[at] += term * term + a[at] * a[at];
      }
    }
  }
  return std::ldexp(fraction, exponent);
}

// The root of the sum of squares of the n! products.
double expansion_size(const double* matrix, int64_t n) {
  Shape columns = axis_range(0, n);
  double size = 0;
  do {
    double product = 1;
    for (int64_t row = 0; row < n; ++row) product *= matrix[row * n + columns[row]];
    size = std::hypot(size, product);
  } while (std::ranges::next_permutation(columns).found);
  return size;
}

// Elimination gives the exact determinant of a nearby matrix. Shadows get such a matrix, so the
// noise of the result follows the conditioning.
Value nearby_matrices(Context& context, const Value& x, int64_t n) {
  if (context.shadows == 0 || x.size() == 0) return x;
  const Tensor sigma = Tensor::zeros(DType::f64, x.shape());
  parallel_for(x.size() / (n * n), 1 + 64 / n, [&](int64_t first, int64_t last) {
    for (int64_t at = first * n * n; at < last * n * n; at += n * n) {
      const std::span squares(sigma.data<double>() + at, n * n);
      for (const bool transposed : {false, true}) {
        eliminate(x.reference().data<double>() + at, n, transposed, squares.data());
      }
      for (double& entry : squares) entry = 0.5 * std::sqrt(entry);
    }
  });
  return held_as_doubles(context, add_noise(context, x, Value(sigma)));
}

Value determinant(Call& call) {
  const Shape& matrices = call[0].shape();
  if (matrices.size() < 2 || matrices.back() != matrices[matrices.size() - 2]) {
    refuse("its input has the shape {}, but needs square matrices", describe(matrices));
  }
  const int64_t n = matrices.back();
  const Value x = nearby_matrices(call.context, held_as_doubles(call.context, call[0]), n);
  const Shape shape(matrices.begin(), matrices.end() - 2);
  std::vector<Tensor> lanes;
  while (lanes.size() < x.lanes.size()) lanes.emplace_back(DType::f64, shape);
  const Tensor sigma(DType::f64, shape), doubts(DType::u8, shape);
  parallel_for(sigma.size(), 1 + 64 / (1 + n), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      for (size_t lane = 0; lane < lanes.size(); ++lane) {
        lanes[lane].data<double>()[i] =
            eliminate(x.lanes[lane].data<double>() + i * n * n, n, false);
      }
      // The pivots are multiplied, or their logarithms summed.
      const double size = std::abs(lanes[0].data<double>()[i]);
      const double logarithm = size > 0 ? std::abs(std::log(size)) : 0;
      const double* matrix = x.reference().data<double>() + i * n * n;
      sigma.data<double>()[i] = 0.6 * (size * (std::sqrt(static_cast<double>(n)) + logarithm) +
                                       (n <= kLargestExpanded ? expansion_size(matrix, n) : 0));
      doubts.data<uint8_t>()[i] = joint_doubts(x, i * n * n, n * n);
    }
  });
  return with_rounding(call.context, with_doubts(Value(x.dtype, lanes), doubts), sigma);
}

}  // namespace

void add_determinant_kernels(KernelTable& table) { table.add("Det", determinant); }

}  // namespace ulpine
