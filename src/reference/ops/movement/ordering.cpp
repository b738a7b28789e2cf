#include "reference/ops/movement/ordering.h"

#include <bit>
#include <cmath>
#include <limits>

#include "reference/ops/movement/selection.h"

namespace ulpine {

Tensor order_keys(const Tensor& x) {
  using Limits = std::numeric_limits<int64_t>;
  if (x.dtype() == DType::u64) {
    return index_table(x.shape(), [&](int64_t i) { return x.data<int64_t>()[i] ^ Limits::min(); });
  }
  if (!is_float(x.dtype())) return convert(x, DType::i64);
  const Tensor numbers = convert(x, DType::f64);
  return index_table(x.shape(), [&](int64_t i) {
    const double number = numbers.data<double>()[i];
    const auto magnitude = std::bit_cast<int64_t>(std::abs(number));
    if (std::isnan(number)) return Limits::max();
    return number < 0 ? -magnitude : magnitude;
  });
}

Bounds bounds_of(const Value& x) {
  if (!x.noisy()) return {};
  const Tensor centre = convert(x.reference(), DType::f64);
  const Tensor spread = spread_of(x);
  Bounds bounds{Tensor(DType::f64, x.shape()), Tensor(DType::f64, x.shape())};
  for (int64_t i = 0; i < x.size(); ++i) {
    const double reach = kReach * spread.data<double>()[i];
    bounds.low.data<double>()[i] = centre.data<double>()[i] - reach;
    bounds.high.data<double>()[i] = centre.data<double>()[i] + reach;
  }
  return bounds;
}

Tensor order_doubts(const Value& x) {
  if (!is_float(x.dtype) && !x.doubts) return {};
  const Tensor numbers = convert(x.reference(), DType::f64);
  Tensor doubts;
  for (int64_t i = 0; i < x.size(); ++i) {
    uint8_t flags = x.doubts ? x.doubts.data<uint8_t>()[i] : 0;
    if ((flags & kMayBeInfinite) != 0) flags = (flags & ~kMayBeInfinite) | kOverflow;
    if (std::isnan(numbers.data<double>()[i])) flags |= kNanOperand;
    if (flags == 0) continue;
    if (!doubts) doubts = Tensor::zeros(DType::u8, x.shape());
    doubts.data<uint8_t>()[i] = flags;
  }
  return doubts;
}

}  // namespace ulpine
