#include "tools/precision/float_grid.h"

#include <numbers>

namespace ulpine::precision {

FloatGrid::FloatGrid(DType dtype)
    : dtype_(dtype),
      format_(float_format(dtype)),
      shift_(52 - format_.mantissa_bits),
      epsilon_(2 * format_.unit_roundoff()),
      bias_(format_.smallest_normal / 0x1p-1022),
      unbias_(1 / bias_),
      last_((int64_t{1} << (info(dtype).bits - 1)) - 1) {
  last_finite_ = place(format_.largest);
}

Tensor FloatGrid::narrowed(const Tensor& doubles) const {
  if (is_measured_f8(dtype_)) return convert(doubles, dtype_);
  Tensor result(dtype_, doubles.shape());
  const std::span from(doubles.data<const double>(), doubles.size());
  if (dtype_ == DType::f32) {
    std::ranges::copy(from, result.data<float>());
    return result;
  }
  std::ranges::transform(from, result.data<uint16_t>(), [this](double value) {
    const int64_t at = place(round(value));
    return static_cast<uint16_t>(at < 0 ? ~at | 0x8000 : at);
  });
  return result;
}

std::vector<double> FloatGrid::edges() const {
  using std::numbers::pi;
  std::vector<double> all = {0, 0.5, 1, 2, 3, 6, 20, pi / 4, pi / 2, pi, 2 * pi, std::numbers::ln2};
  // 16-bit kernels often work in float32, and then have its edges too.
  for (const FloatFormat& format : {format_, float_format(DType::f32)}) {
    const double unit = format.unit_roundoff();
    for (const double size : {format.largest, format.smallest_normal,
                              2 * unit * format.smallest_normal, unit, 1 / unit}) {
      const double logarithm = std::abs(std::log(size));
      all.insert(all.end(), {size, std::sqrt(size), std::cbrt(size), logarithm, logarithm / 2,
                             std::sqrt(2 * logarithm)});
    }
  }
  for (double& edge : all) edge = round(std::min(edge, format_.largest));
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

Domain::Domain(DType dtype, Interval interval) : grid(dtype) {
  const double largest = grid.format().largest;
  first = grid.place(grid.round(std::max(interval.low, -largest)));
  last = grid.place(grid.round(std::min(interval.high, largest)));
  // One number stands for the nearest that the type has.
  if (interval.low == interval.high && std::abs(interval.low) <= largest) return;
  if (grid.value(first) < interval.low) ++first;
  if (grid.value(last) > interval.high) --last;
}

double Domain::folded(double value) const {
  if ((value < 0 && first >= -1) || (value > 0 && last <= 0)) value = -value;
  return std::clamp(value, low(), high());
}

}  // namespace ulpine::precision
