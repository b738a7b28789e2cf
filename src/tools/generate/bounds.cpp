#include "tools/generate/bounds.h"

#include <cmath>
#include <vector>

namespace ulpine::generation {
namespace {

constexpr double kLargestInteger = 0x1.8p62;

Tensor draw_floats(Dice& dice, DType dtype, const Shape& shape, Bounds bounds) {
  std::vector<double> values(element_count(shape));
  // A coarse grid gives ties, and results that are exact.
  const double steps = dice.one_of({0, 0, 0, 1, 4, 16});
  const double edges = values.size() == 1 ? 0.6 : dice.one_of({0.0, 0.0, 0.1});
  for (double& value : values) {
    value = bounds.low + (bounds.high - bounds.low) * dice.uniform();
    double plain = steps > 0 ? std::floor(value * steps + 0.5) / steps : value;
    if (edges > 0 && dice.chance(edges))
      plain = dice.one_of({0., 0., 1., 1., -1., 2., .5, -.5, 2.5});
    if (Bounds{plain, plain}.within(bounds)) value = plain;
  }
  return Tensor::from_doubles(dtype, shape, values);
}

int64_t edge_integer(Dice& dice) {
  const int64_t power = int64_t{1}
                        << dice.one_of({0, 7, 8, 15, 16, 24, 31, 31, 32, 32, 53, 53, 62});
  const int64_t value = power + dice.between(-1, 3);
  return dice.chance(0.3) ? -value : value;
}

Tensor draw_integers(Dice& dice, DType dtype, const Shape& shape, Bounds bounds) {
  const auto low = static_cast<int64_t>(std::ceil(bounds.low));
  const auto high = std::max(low, static_cast<int64_t>(std::floor(bounds.high)));
  const double edges = bounds.magnitude() > 1000 ? 0.6 : bounds.magnitude() > 100 ? 0.1 : 0;
  std::vector<int64_t> values(element_count(shape));
  for (int64_t& value : values) {
    value = dice.between(low, high);
    if (edges == 0 || !dice.chance(edges)) continue;
    const int64_t edge = dice.chance(0.15) ? dice.one_of({low, high}) : edge_integer(dice);
    if (edge >= low && edge <= high) value = edge;
  }
  return Tensor::from_integers(dtype, shape, values);
}

}  // namespace

Bounds operator*(Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Bounds limits_of(DType dtype) {
  if (has(kFloat8, dtype)) return around_zero(224);
  if (is_float(dtype)) return around_zero(dtype == DType::f16 ? 3e4 : 1e12);
  return overlap(
      {static_cast<double>(lowest_integer(dtype)), static_cast<double>(highest_integer(dtype))},
      around_zero(kLargestInteger));
}

Bounds draw_bounds(Dice& dice, DType dtype) {
  const Bounds limits = limits_of(dtype);
  if (!is_float(dtype)) {
    return overlap(limits, around_zero(dice.one_of({3., 5., 5., 11., 100., 0x1p33, 0x1p55, 1e30})));
  }
  if (dice.chance(0.04)) return overlap(limits, around_zero(dice.one_of({30., 100., 300., 1e10})));
  return dice.one_of<Bounds>({{-1, 1}, {-2, 2}, {-2, 2}, {-4, 4}, {-8, 8}, kPositive, -kPositive});
}

Tensor draw_tensor(Dice& dice, DType dtype, const Shape& shape, Bounds bounds) {
  bounds = overlap(bounds, limits_of(dtype));
  return (is_float(dtype) ? draw_floats : draw_integers)(dice, dtype, shape, bounds);
}

}  // namespace ulpine::generation
