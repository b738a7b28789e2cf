#include "tensor/float_format.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace ulpine {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// These spend the pattern of -0 on their only NaN.
bool lacks_negative_zero(DType dtype) {
  return dtype == DType::f8e4m3fnuz || dtype == DType::f8e5m2fnuz;
}

unsigned sign_bit(DType dtype) { return 1U << (info(dtype).bits - 1); }

// Patterns without the sign rise with the magnitude, one for each representable number.
unsigned magnitude_bits(double magnitude, const FloatFormat& format) {
  const int exponent = std::ilogb(std::max(magnitude, format.smallest_normal));
  const auto binade = static_cast<unsigned>(exponent - std::ilogb(format.smallest_normal));
  return (binade << format.mantissa_bits) +
         static_cast<unsigned>(std::ldexp(magnitude, format.mantissa_bits - exponent));
}

uint16_t encode_power_of_two(double value) {
  constexpr uint16_t kNanBits = 0xff;
  if (!(value > 0) || std::isinf(value)) return kNanBits;
  const int exponent = std::ilogb(value) + (std::ldexp(value, -std::ilogb(value)) >= 1.5 ? 1 : 0);
  return static_cast<uint16_t>(std::clamp(exponent + 127, 0, int{kNanBits}));
}

}  // namespace

const FloatFormat& float_format(DType dtype) {
  static constexpr FloatFormat kF64{52, 0x1p-1022, std::numeric_limits<double>::max(), true};
  static constexpr FloatFormat kF32{23, 0x1p-126, 0x1.fffffep127, true};
  static constexpr FloatFormat kF16{10, 0x1p-14, 65504, true};
  static constexpr FloatFormat kBf16{7, 0x1p-126, 0x1.fep127, true};
  static constexpr FloatFormat kE4m3fn{3, 0x1p-6, 448, false};
  static constexpr FloatFormat kE4m3fnuz{3, 0x1p-7, 240, false};
  static constexpr FloatFormat kE5m2{2, 0x1p-14, 57344, true};
  static constexpr FloatFormat kE5m2fnuz{2, 0x1p-15, 57344, false};
  static constexpr FloatFormat kE8m0{0, 0x1p-127, 0x1p127, false};
  static constexpr FloatFormat kE2m1{1, 1, 6, false};
  switch (dtype) {
    case DType::f64: return kF64;
    case DType::f32: return kF32;
    case DType::f16: return kF16;
    case DType::bf16: return kBf16;
    case DType::f8e4m3fn: return kE4m3fn;
    case DType::f8e4m3fnuz: return kE4m3fnuz;
    case DType::f8e5m2: return kE5m2;
    case DType::f8e5m2fnuz: return kE5m2fnuz;
    case DType::f8e8m0: return kE8m0;
    case DType::f4e2m1: return kE2m1;
    default: throw std::logic_error("float_format: not a float type");
  }
}

double round_to_precision(double value, const FloatFormat& format) {
  if (!std::isfinite(value)) return value;
  const int step =
      std::ilogb(std::max(std::abs(value), format.smallest_normal)) - format.mantissa_bits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
}

double decode_float(uint16_t bits, DType dtype) {
  if (dtype == DType::f8e8m0) return bits == 0xff ? kNan : std::ldexp(1.0, bits - 127);
  const FloatFormat& format = float_format(dtype);
  const unsigned sign = sign_bit(dtype);
  if (bits == sign && lacks_negative_zero(dtype)) return kNan;

  const unsigned one = 1U << format.mantissa_bits;
  const unsigned fraction = bits & (one - 1);
  const int binade = static_cast<int>((bits & (sign - 1)) >> format.mantissa_bits);
  double magnitude = std::ldexp(format.smallest_normal * (binade == 0 ? fraction : one + fraction),
                                std::max(binade - 1, 0) - format.mantissa_bits);
  if (magnitude > format.largest)
    magnitude = format.has_infinity && fraction == 0 ? kInfinity : kNan;
  return (bits & sign) != 0 ? -magnitude : magnitude;
}

uint16_t encode_float(double value, DType dtype) {
  if (dtype == DType::f8e8m0) return encode_power_of_two(value);
  const FloatFormat& format = float_format(dtype);
  const unsigned sign = std::signbit(value) ? sign_bit(dtype) : 0;
  const double magnitude = std::abs(round_to_precision(value, format));
  if (magnitude <= format.largest) {
    return magnitude == 0 && lacks_negative_zero(dtype) ? 0
                                                        : sign | magnitude_bits(magnitude, format);
  }
  if (lacks_negative_zero(dtype)) return sign_bit(dtype);
  const unsigned largest = magnitude_bits(format.largest, format);
  if (dtype == DType::f4e2m1) return std::isnan(value) ? sign_bit(dtype) : sign | largest;
  const bool quiet_nan = std::isnan(value) && format.has_infinity;
  return sign | (largest + 1) | (quiet_nan ? 1U << (format.mantissa_bits - 1) : 0);
}

double round_to(double value, DType dtype) {
  if (dtype == DType::f64) return value;
  if (dtype == DType::f32) return static_cast<float>(value);
  return decode_float(encode_float(value, dtype), dtype);
}

}  // namespace ulpine
