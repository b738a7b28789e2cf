#pragma once

#include <cstdint>

#include "tensor/dtype.h"

namespace ulpine {

struct FloatFormat {
  int mantissa_bits;  // stored, without the leading one
  double smallest_normal;
  double largest;
  bool has_infinity;

  // Half the distance from 1 to the next number.
  constexpr double unit_roundoff() const {
    return 0.5 / static_cast<double>(1ULL << mantissa_bits);
  }
};

const FloatFormat& float_format(DType dtype);

// To the nearest number of the format, ties to even, as if its exponent had no upper limit.
double round_to_precision(double value, const FloatFormat& format);

// Bit patterns of the float types of 16 bits or fewer. Encoding rounds to nearest; a value out of
// range becomes infinity, or NaN where there is no infinity, or the largest where there is neither.
double decode_float(uint16_t bits, DType dtype);
uint16_t encode_float(double value, DType dtype);

// The value after storing it in that float type.
double round_to(double value, DType dtype);

}  // namespace ulpine
