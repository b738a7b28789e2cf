#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "tensor/float_format.h"
#include "tensor/tensor.h"

namespace ulpine::precision {

inline bool is_measured_f8(DType dtype) {
  return dtype == DType::f8e4m3fn || dtype == DType::f8e5m2;
}

inline bool is_measured(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 ||
         is_measured_f8(dtype);
}

// The numbers of a measured type, in order. +0 has the place 0 and -0 the place -1;
// the infinities and then the NaNs lie beyond the finite numbers.
class FloatGrid {
 public:
  explicit FloatGrid(DType dtype = DType::f32);

  DType dtype() const { return dtype_; }
  const FloatFormat& format() const { return format_; }
  int64_t last_finite() const { return last_finite_; }
  int64_t last() const { return last_; }

  double value(int64_t place) const {
    const auto bits = static_cast<uint32_t>(place < 0 ? ~place : place);
    if (dtype_ == DType::f32) return std::bit_cast<float>(bits | (place < 0 ? 1U << 31 : 0));
    double size = std::bit_cast<double>(uint64_t{bits} << shift_) * bias_;
    if (bits > last_finite_)
      size = bits == last_finite_ + 1 && format_.has_infinity ? HUGE_VAL : NAN;
    return place < 0 ? -size : size;
  }

  // Of a number that is on the grid.
  int64_t place(double value) const {
    const double size = std::abs(value);
    const int64_t bits = size <= format_.largest ? std::bit_cast<int64_t>(size * unbias_) >> shift_
                         : std::isnan(size)      ? last_
                                                 : last_finite_ + 1;
    return std::signbit(value) ? ~bits : bits;
  }

  // One ulp: the distance between the numbers on either side of `value`.
  double step(double value) const {
    constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
    const double size = std::clamp(std::abs(value), format_.smallest_normal, format_.largest);
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) & kExponent) * epsilon_;
  }

  // To nearest, ties to even.
  double round(double value) const {
    const double shifter = step(value) * 0x1.8p52;
    const double size = std::abs((value + shifter) - shifter);
    return std::copysign(size > format_.largest ? HUGE_VAL : size, value);
  }

  bool is_subnormal(double value) const {
    return value != 0 && std::abs(value) < format_.smallest_normal;
  }

  // What convert() gives for a float64 tensor, many times faster.
  Tensor narrowed(const Tensor& doubles) const;

  // Positive numbers at which kernels tend to branch, overflow or cancel.
  std::vector<double> edges() const;

 private:
  DType dtype_;
  FloatFormat format_;
  int shift_;
  double epsilon_, bias_, unbias_;
  int64_t last_finite_ = 0, last_;
};

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

// The finite numbers of a type that lie in an interval. It may be empty.
struct Domain {
  Domain() = default;
  Domain(DType dtype, Interval interval);

  int64_t size() const { return last - first + 1; }
  double low() const { return grid.value(first); }
  double high() const { return grid.value(last); }
  double at(int64_t place) const { return grid.value(std::clamp(place, first, last)); }
  double nearest(double value) const { return at(grid.place(grid.round(value))); }
  // Not rounded. A value with a sign that the domain lacks changes its sign.
  double folded(double value) const;

  FloatGrid grid;
  int64_t first = 0, last = 0;
};

}  // namespace ulpine::precision
