#pragma once

#include <functional>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

// Reading an image between its pixels, for Resize, GridSample, RoiAlign and DeformConv.
namespace ulpine {

// A position along one axis, in pixels, and the standard deviation of a backend's version of it.
struct Coordinate {
  double value;
  double spread = 0;

  double low() const { return value - kReach * spread; }
  double high() const { return value + kReach * spread; }
};

// The value's elements, each with its spread over the shadows.
std::vector<Coordinate> coordinates_of(const Value& value);
// Why no pixels can be named for this coordinate, or 0.
uint8_t coordinate_doubts(Coordinate at);

struct Tap {
  int64_t offset;  // a negative one reads zero
  double weight;
};

// One result as a weighted sum of pixels.
struct Stencil {
  std::vector<Tap> taps;
  double weight_error = 0;  // of each weight: absolute, in units of u
  double shift = 0;         // the spread of the position, in units of the filter's width
  uint8_t doubts = 0;
};

struct Filter {
  bool cubic = false;
  double cubic_a = -0.75;
  double width = 1;  // above 1 for antialiasing
};

// Along an unbounded axis. It lists, with weight 0, pixels that a backend might also touch.
Stencil filter_stencil(const Filter& filter, Coordinate at);
// Sends each tap to the pixel that `place` names, and joins those that meet.
void place_taps(Stencil& stencil, const std::function<int64_t(int64_t)>& place);
// With zeros all round an axis of `length` pixels.
Stencil zero_padded_stencil(const Filter& filter, Coordinate at, int64_t length);
// The stencil of one more axis, which has `length` pixels.
Stencil crossed(const Stencil& outer, const Stencil& inner, int64_t length);

// Part of a tensor seen as [rows, length, inner]; stencils index its middle axis.
struct Planes {
  int64_t first_row, rows, length, inner = 1;
};

class Sampler {
 public:
  // x is of a float type.
  Sampler(Context& context, const Value& x);

  // Has the shape [rows, stencils, inner].
  Value sample(const Planes& planes, std::span<const Stencil> stencils) const;

 private:
  Context& context_;
  Value x_;
};

}  // namespace ulpine
