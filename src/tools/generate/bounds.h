#pragma once

#include <algorithm>

#include "tools/generate/dice.h"

namespace ulpine::generation {

// Holds every element of a tensor.
struct Bounds {
  double low = 0;
  double high = 0;

  double magnitude() const { return std::max(-low, high); }
  bool within(Bounds other) const { return low >= other.low && high <= other.high; }
};

constexpr Bounds kUnbounded{-1e30, 1e30};
constexpr Bounds kUnit{0, 1};
constexpr Bounds kPositive{0.25, 4};

constexpr Bounds around_zero(double magnitude) { return {-magnitude, magnitude}; }
inline Bounds hull(Bounds a, Bounds b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
inline Bounds with_zero(Bounds a) { return hull(a, {}); }
inline Bounds overlap(Bounds a, Bounds b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}
inline Bounds operator-(Bounds a) { return {-a.high, -a.low}; }
inline Bounds operator+(Bounds a, Bounds b) { return {a.low + b.low, a.high + b.high}; }
Bounds operator*(Bounds a, Bounds b);
// Of a sum of at most that many terms.
inline Bounds summed(Bounds term, int64_t count) {
  return term * Bounds{count > 0 ? 1.0 : 0.0, static_cast<double>(count)};
}

// What a value of this type may reach with no fear of overflow.
Bounds limits_of(DType dtype);
// Bounds for a new tensor: mostly small, and at times as wide as the type.
Bounds draw_bounds(Dice& dice, DType dtype);
// Elements within the bounds, with ties and edge values among them.
Tensor draw_tensor(Dice& dice, DType dtype, const Shape& shape, Bounds bounds);

}  // namespace ulpine::generation
