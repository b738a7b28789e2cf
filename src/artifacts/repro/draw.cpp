#include "artifacts/repro/draw.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "artifacts/repro/array_types.h"
#include "artifacts/repro/literals.h"
#include "base/random.h"
#include "emit/python.h"
#include "reference/engine/integers.h"
#include "tensor/float_format.h"

namespace ulpine::repro {
namespace {

double to_two_digits(long double value, DType dtype) {
  const double largest = float_format(dtype).largest;
  const std::string digits = fmt::format("{:.1e}", static_cast<double>(value));
  return std::clamp(std::strtod(digits.c_str(), nullptr), -largest, largest);
}

// The next number of two significant digits, upwards or downwards.
Wide to_two_digits(Wide value, bool upwards) {
  Wide unit = 1;
  while (value / unit >= 100 || value / unit <= -100) unit *= 10;
  const Wide towards_zero = value / unit * unit;
  if (towards_zero == value || upwards == (value < 0)) return towards_zero;
  return towards_zero + (upwards ? unit : -unit);
}

std::string head_of(std::string_view function, const Tensor& tensor, uint64_t seed) {
  return fmt::format("{}(\"{}\", {}, seed={}", function, name_of(tensor.dtype()),
                     shape_literal(tensor.shape()), seed);
}

double nearly_normal(uint64_t seed, int64_t index, int64_t count) {
  uint64_t total = 0;
  for (int64_t stream = 0; stream < 3; ++stream) {
    for (uint64_t word = mix(seed, stream * count + index); word != 0; word >>= 16) {
      total += word & 0xFFFF;
    }
  }
  return static_cast<double>(total) / 65535 - 6;
}

Drawn draw_floats(const Tensor& original, uint64_t seed) {
  const DType dtype = original.dtype();
  std::vector<double> values = original.to_doubles();
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {original};

  const auto count = static_cast<long double>(values.size());
  long double sum = 0;
  long double squares = 0;
  for (const double value : values) sum += value;
  for (const double value : values) squares += (value - sum / count) * (value - sum / count);
  const double mean = to_two_digits(sum / count, dtype);
  const double deviation = to_two_digits(std::sqrt(squares / count), dtype);
  const double low = to_two_digits(std::ranges::min(values), dtype);
  const double high = to_two_digits(std::ranges::max(values), dtype);

  values.resize(original.size());
  for (int64_t i = 0; i < original.size(); ++i) {
    const double normal = nearly_normal(seed, i, original.size());
    values[i] = std::clamp(normal * (0.2 * deviation) + mean, low, high);
    if (dtype != DType::bf16) continue;
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(values[i]));
    values[i] = std::bit_cast<float>(bits >> 16 << 16);
  }
  const auto literal = [](double value) { return emitter::float_literal(value, false); };
  return {
      Tensor::from_doubles(dtype, original.shape(), values),
      fmt::format("{}, mean={}, std={}, low={}, high={})", head_of("drawn_floats", original, seed),
                  literal(mean), literal(deviation), literal(low), literal(high))};
}

std::pair<Wide, Wide> range_of(const Tensor& original, const Use& use) {
  Wide least = widen(original.integer_at(0), original.dtype());
  Wide most = least;
  for (const int64_t value : original.to_integers()) {
    least = std::min(least, widen(value, original.dtype()));
    most = std::max(most, widen(value, original.dtype()));
  }
  // The columns of an index may have different bounds, and the narrowest holds for all.
  if (use.high < static_cast<double>(most) && use.high >= static_cast<double>(least)) {
    most = static_cast<Wide>(use.high);
  }
  if (least < 0 && use.low == 0 && std::isfinite(use.high)) {
    least = std::min(most, std::max(least, -static_cast<Wide>(use.high) - 1));
  }
  if (use.nonzero && least <= 0 && most > 0) least = 1;
  const Wide low = to_two_digits(least, true);
  const Wide high = to_two_digits(most, false);
  if (low <= high) return {low, high};
  const Wide only = least < 0 ? low : high;
  return {only, only};
}

// For the indices of a scatter, whose result is open if two are the same.
Tensor distinct_indices(const Tensor& original, const Use& use, int64_t axis, uint64_t seed) {
  const Shape& shape = original.shape();
  if (axis < 0) axis += original.rank();
  const int64_t stride = element_count(std::span(shape).subspan(axis + 1));
  const auto places = static_cast<uint64_t>(use.high - use.low) + 1;
  std::vector<int64_t> values(original.size());
  for (int64_t i = 0; i < original.size(); ++i) {
    values[i] = static_cast<int64_t>(use.low) +
                static_cast<int64_t>((seed + i / stride % shape[axis]) % places);
  }
  return Tensor::from_integers(original.dtype(), shape, values);
}

Drawn draw_integers(const Tensor& original, const Use& use, uint64_t seed) {
  if (const auto axis = use.distinct_along; axis && std::isfinite(use.high - use.low) &&
                                            *axis >= -original.rank() && *axis < original.rank()) {
    return {distinct_indices(original, use, *axis, seed)};
  }
  const auto [low, high] = range_of(original, use);
  std::vector<int64_t> values(original.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<int64_t>(low + mix(seed, i) % (high - low + 1));
  }
  return {
      Tensor::from_integers(original.dtype(), original.shape(), values),
      fmt::format("{}, low={}, high={})", head_of("drawn_integers", original, seed), low, high)};
}

}  // namespace

Drawn draw_like(const Tensor& original, const Use& use, uint64_t seed) {
  if (original.size() == 0) return {original};
  const DType dtype = original.dtype();
  Drawn drawn = is_float(dtype) ? draw_floats(original, seed) : draw_integers(original, use, seed);
  if (is_raw_bits(dtype) && dtype != DType::bf16) drawn.call.clear();
  return drawn;
}

}  // namespace ulpine::repro
