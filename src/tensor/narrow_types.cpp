#include "tensor/narrow_types.h"

#include <algorithm>
#include <cmath>

namespace ulpine {
namespace {

bool holds_bits_of(const Tensor& saved, DType wanted) {
  if (is_float(saved.dtype()) || size_of(saved.dtype()) != size_of(wanted)) return false;
  const int bits = info(wanted).bits;
  return bits >= 8 || std::ranges::all_of(std::span(saved.data<uint8_t>(), saved.size()),
                                          [bits](uint8_t byte) { return byte >> bits == 0; });
}

bool same_values(const Tensor& first, const Tensor& second) {
  for (int64_t i = 0; i < first.size(); ++i) {
    const double one = first.double_at(i);
    const double other = second.double_at(i);
    if (one != other && !(std::isnan(one) && std::isnan(other))) return false;
    // A double cannot tell the largest integers apart.
    if (std::abs(one) >= 0x1p53 && is_float(first.dtype()) != is_float(second.dtype()))
      return false;
  }
  return true;
}

}  // namespace

bool numpy_can_name(DType dtype) {
  const DTypeInfo& type = info(dtype);
  return type.is_float ? type.bits >= 16 && dtype != DType::bf16
                       : type.bits >= 8 || dtype == DType::boolean;
}

Tensor restore_narrow_type(const Tensor& saved, DType wanted) {
  const DType given = saved.dtype();
  if (wanted == DType::undefined || numpy_can_name(wanted)) return saved;
  if (!numpy_can_name(given) || given == DType::boolean) return saved;
  if (holds_bits_of(saved, wanted)) return saved.reinterpreted(wanted);
  if (is_float(given) != is_float(wanted) || info(given).bits <= info(wanted).bits) return saved;
  // Values that the narrow type cannot hold were never of that type.
  return converted_exactly(saved, wanted);
}

Tensor converted_exactly(const Tensor& saved, DType wanted) {
  if (wanted == DType::undefined || wanted == saved.dtype()) return saved;
  // Such integers may be the floats' bits.
  if (is_float(wanted) && size_of(wanted) <= 2 && holds_bits_of(saved, wanted)) return saved;
  const Tensor converted = convert(saved, wanted);
  return same_values(saved, converted) ? converted : saved;
}

}  // namespace ulpine
