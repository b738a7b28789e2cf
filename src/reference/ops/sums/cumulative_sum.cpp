#include <algorithm>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

struct Scan {
  Shape shape;
  int64_t axis;
  bool exclusive, reverse;

  // For each line along the axis, starts a fresh copy of `state`, then calls take(state, offset)
  // for each term and give(state, offset) for each result, in the order of the sum.
  template <typename State, typename Take, typename Give>
  void run(State start, Take take, Give give) const {
    const int64_t length = shape[axis];
    const int64_t inner = extent(shape, axis + 1, std::ssize(shape));
    for (int64_t line = 0, lines = extent(shape, 0, axis) * inner; length != 0 && line < lines;
         ++line) {
      State state = start;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t at =
            (line / inner * length + (reverse ? length - 1 - i : i)) * inner + line % inner;
        if (exclusive) give(state, at);
        take(state, at);
        if (!exclusive) give(state, at);
      }
    }
  }
};

Tensor scan_doubts(const Scan& scan, const Tensor& doubts) {
  if (!doubts) return {};
  Tensor result(DType::u8, scan.shape);
  scan.run(
      uint8_t{0}, [&](uint8_t& flags, int64_t at) { flags |= doubts.data<uint8_t>()[at]; },
      [&](uint8_t flags, int64_t at) { result.data<uint8_t>()[at] = flags; });
  return result;
}

// A prefix that has overflowed stays infinite, although the exact sum may come back.
Tensor after_overflow(Scan scan, const Tensor& doubts) {
  if (!doubts) return {};
  Tensor overflows(DType::u8, scan.shape);
  for (int64_t i = 0; i < doubts.size(); ++i)
    overflows.data<uint8_t>()[i] =
        (doubts.data<uint8_t>()[i] & kMayBeInfinite) != 0 ? kOverflow : 0;
  scan.exclusive = true;
  return scan_doubts(scan, overflows);
}

Value scan_integers(const Scan& scan, const Value& x) {
  Value result(x.dtype, {}, Tensor::zeros(DType::u8, scan.shape));
  for (const Tensor& lane : x.lanes) {
    const std::vector<int64_t> terms = lane.to_integers();
    std::vector<int64_t> sums(terms.size());
    scan.run(
        Wide{0}, [&](Wide& sum, int64_t at) { sum += widen(terms[at], x.dtype); },
        [&](Wide sum, int64_t at) {
          sums[at] = static_cast<int64_t>(sum);
          result.doubts.data<uint8_t>()[at] |= checked(sum, x.dtype).doubts;
        });
    result.lanes.push_back(Tensor::from_integers(x.dtype, scan.shape, sums));
  }
  return result;
}

// Rule::sum_tails and Rule::exact_arithmetic for each prefix, in units of u. Rule::sum_bias is
// measured by adding in the declared type.
Tensor prefix_noise(const Scan& scan, const Value& x, const Format& format) {
  struct Prefix {
    double count = 0, sum = 0, squares = 0, peak = 0, whole_magnitudes = 0, rounded = 0, drift = 0;
  };
  const std::vector<double> terms = x.reference().to_doubles();
  Tensor sigma(DType::f64, scan.shape);
  const auto take = [&](Prefix& p, int64_t at) {
    const double term = terms[at];
    p.count += 1;
    p.sum += term;
    p.squares += term * term;
    p.peak = std::max(p.peak, std::abs(p.sum));
    p.whole_magnitudes += !x.noisy() && term == std::trunc(term) ? std::abs(term) : HUGE_VAL;
    p.rounded = round_to_precision(p.rounded + term, format.stored);
    p.drift = std::max(p.drift, std::abs(p.rounded - p.sum));
  };
  scan.run(Prefix(), take, [&](const Prefix& p, int64_t at) {
    const double walk =
        0.3 * std::sqrt(p.count * (p.squares + p.peak * p.peak)) + 0.6 * std::abs(p.sum);
    const bool exact = p.whole_magnitudes <= 1 / format.unit;
    sigma.data<double>()[at] = exact ? 0 : std::max(walk, p.drift / 4 / format.unit);
  });
  return sigma;
}

Value cumulative_sum(Call& call) {
  const Value x = as_held(call.context, call[0]);
  const Scan scan{x.shape(), resolve_axis(call.integer(1), x.rank()), call.flag("exclusive"),
                  call.flag("reverse")};
  if (!is_float(x.dtype)) return with_doubts(scan_integers(scan, x), scan_doubts(scan, x.doubts));

  Value sums(x.dtype, {}, scan_doubts(scan, x.doubts));
  for (const Tensor& lane : x.lanes) {
    const Tensor terms = convert(lane, DType::f64);
    const Tensor& out = sums.lanes.emplace_back(DType::f64, scan.shape);
    scan.run(
        0.0, [&](double& sum, int64_t at) { sum += terms.data<double>()[at]; },
        [&](double sum, int64_t at) { out.data<double>()[at] = sum; });
  }
  if (call.context.shadows == 0) return sums;
  const Value sigma(prefix_noise(scan, x, call.context.format(x.dtype)));
  // Each prefix inherits the errors of those before it, so much of the noise is shared.
  const Value result = elementwise(call.context, x.dtype, {sums, sigma},
                                   {[](std::span<const Block> in) { return in[0]; },
                                    [](Noise& n) {
                                      n.sigma = n.x[1].value;
                                      n.shared = 0.5 * n.x[1].value;
                                    },
                                    false});
  return with_doubts(result, after_overflow(scan, result.doubts));
}

Value cumulative_product(Call& call) {
  const Value& x = call[0];
  const int64_t axis = resolve_axis(call.integer(1), x.rank());
  if (x.size() == 0) return x;
  const int64_t length = x.shape()[axis];
  const bool reverse = call.flag("reverse");
  Values products{broadcast_to(constant(x.dtype, 1), replace_axis(x.shape(), axis, {1}))};
  for (int64_t i = 0; i < length; ++i) {
    const Value factor = slice(x, axis, reverse ? length - 1 - i : i, 1);
    products.push_back(multiply(call.context, products.back(), factor));
  }
  products.erase(call.flag("exclusive") ? products.end() - 1 : products.begin());
  if (reverse) std::ranges::reverse(products);
  return concat(products, axis);
}

}  // namespace

void add_cumulative_sum_kernels(KernelTable& table) {
  table.add("CumSum", cumulative_sum);
  table.add("CumProd", cumulative_product);
}

}  // namespace ulpine
