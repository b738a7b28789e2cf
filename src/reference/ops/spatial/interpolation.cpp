#include "reference/ops/spatial/interpolation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/ops/lanes.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

// A position that is unsure by more pixels than this could read anything.
constexpr double kWidestReach = 4;
// Backends expand the cubic's polynomials, whose terms reach 6 and then cancel.
constexpr double kLinearWeightError = 0.4, kCubicWeightError = 3;

// Keys's cubic convolution, or the triangle.
double filter_weight(const Filter& filter, double distance) {
  const double d = std::abs(distance) / filter.width, a = filter.cubic_a;
  if (!filter.cubic) return std::max(0.0, 1 - d);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

void weighted_sums(const double* row, const Stencil& stencil, std::span<double> sums) {
  std::ranges::fill(sums, 0);
  for (const auto [offset, weight] : stencil.taps) {
    if (offset < 0 || weight == 0) continue;
    const double* pixels = row + offset * std::ssize(sums);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * pixels[i];
  }
}

struct Rounding {
  double sigma;
  uint8_t doubts;
};

// Of one result, whose pixels lie `step` apart from `first` on. A shifted position moves the
// result by at most the range of its pixels; unlike a slope, that also holds at kinks
// (Rule::kinks).
Rounding rounding_of(const Value& x, int64_t first, int64_t step, const Stencil& stencil,
                     double result, const Format& format) {
  double lowest = std::numeric_limits<double>::max(), highest = -lowest;
  double pixel_squares = 0, term_squares = 0;
  uint8_t doubts = stencil.doubts;
  for (const auto [offset, weight] : stencil.taps) {
    const double pixel = offset < 0 ? 0 : x.reference().data<double>()[first + offset * step];
    if (offset >= 0 && x.doubts) doubts |= x.doubts.data<uint8_t>()[first + offset * step];
    lowest = std::min(lowest, pixel);
    highest = std::max(highest, pixel);
    pixel_squares += pixel * pixel;
    term_squares += weight * weight * pixel * pixel;
  }
  if (!std::isfinite(pixel_squares)) return {0, static_cast<uint8_t>(doubts | kNanOperand)};
  if (stencil.taps.empty()) return {0, doubts};
  const double largest = std::max(highest, -lowest);
  // A mean may be summed before it is divided.
  if (overflows_accumulator(4096 * largest, format)) doubts |= kOverflow;
  const auto terms = static_cast<double>(stencil.taps.size());
  const double summing =
      format.accumulator / format.unit * 0.3 * std::sqrt(terms * (term_squares + result * result));
  return {summing + 0.6 * std::abs(result) +
              stencil.weight_error * std::max(largest, std::sqrt(pixel_squares)) +
              stencil.shift * (highest - lowest) / format.unit,
          doubts};
}

}  // namespace

std::vector<Coordinate> coordinates_of(const Value& value) {
  const std::vector<double> values = value.reference().to_doubles();
  const Tensor spreads = spread_of(value);
  std::vector<Coordinate> coordinates;
  coordinates.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const bool doubted = value.doubts && value.doubts.data<uint8_t>()[i] != 0;
    coordinates.push_back(
        {values[i], doubted ? std::numeric_limits<double>::infinity() : spreads.data<double>()[i]});
  }
  return coordinates;
}

uint8_t coordinate_doubts(Coordinate at) {
  if (!std::isfinite(at.value)) return kNanOperand;
  return kReach * at.spread <= kWidestReach && std::abs(at.value) < 0x1p52 ? 0 : kChoice;
}

Stencil filter_stencil(const Filter& filter, Coordinate at) {
  Stencil stencil{.doubts = coordinate_doubts(at)};
  if (stencil.doubts != 0) {
    if (!(std::abs(at.value) < 0x1p52)) return stencil;
    at.spread = 0;
  }
  stencil.weight_error = (filter.cubic ? kCubicWeightError : kLinearWeightError) / filter.width;
  stencil.shift = at.spread / filter.width;
  const double support = (filter.cubic ? 2 : 1) * filter.width;
  const auto last = static_cast<int64_t>(std::floor(at.high() + support));
  for (auto i = static_cast<int64_t>(std::ceil(at.low() - support)); i <= last; ++i) {
    stencil.taps.push_back({i, filter_weight(filter, static_cast<double>(i) - at.value)});
  }
  return stencil;
}

void place_taps(Stencil& stencil, const std::function<int64_t(int64_t)>& place) {
  std::vector<Tap>& taps = stencil.taps;
  for (Tap& tap : taps) tap.offset = place(tap.offset);
  std::ranges::sort(taps, {}, &Tap::offset);
  size_t kept = 0;
  for (const Tap tap : taps) {
    if (kept > 0 && taps[kept - 1].offset == tap.offset) {
      taps[kept - 1].weight += tap.weight;
    } else {
      taps[kept++] = tap;
    }
  }
  taps.resize(kept);
}

Stencil zero_padded_stencil(const Filter& filter, Coordinate at, int64_t length) {
  if (at.high() < -3 || at.low() > static_cast<double>(length) + 2) return {};
  Stencil stencil = filter_stencil(filter, at);
  place_taps(stencil, [length](int64_t i) { return i >= 0 && i < length ? i : -1; });
  return stencil;
}

Stencil crossed(const Stencil& outer, const Stencil& inner, int64_t length) {
  Stencil both{.weight_error = std::max(outer.weight_error, inner.weight_error),
               .shift = std::hypot(outer.shift, inner.shift),
               .doubts = static_cast<uint8_t>(outer.doubts | inner.doubts)};
  both.taps.reserve(outer.taps.size() * inner.taps.size());
  bool reads_padding = false;
  for (const Tap& a : outer.taps) {
    for (const Tap& b : inner.taps) {
      if (a.offset < 0 || b.offset < 0) {
        reads_padding = true;
      } else {
        both.taps.push_back({a.offset * length + b.offset, a.weight * b.weight});
      }
    }
  }
  if (reads_padding) both.taps.push_back({-1, 0});
  return both;
}

Sampler::Sampler(Context& context, const Value& x)
    : context_(context), x_(held_as_doubles(context, x)) {}

Value Sampler::sample(const Planes& planes, std::span<const Stencil> stencils) const {
  const int64_t points = std::ssize(stencils), inner = planes.inner;
  const Shape shape{planes.rows, points, inner};
  std::vector<Tensor> lanes;
  while (lanes.size() < x_.lanes.size()) lanes.emplace_back(DType::f64, shape);
  const Tensor sigma = Tensor::zeros(DType::f64, shape), doubts = Tensor::zeros(DType::u8, shape);
  const Format format = context_.format(x_.dtype);
  parallel_for(planes.rows * points, 1 + 4096 / (1 + inner), [&](int64_t first, int64_t last) {
    for (int64_t at = first; at < last; ++at) {
      const Stencil& stencil = stencils[at % points];
      const int64_t row = (planes.first_row + at / points) * planes.length * inner;
      for (size_t lane = 0; lane < lanes.size(); ++lane) {
        weighted_sums(x_.lanes[lane].data<double>() + row, stencil,
                      {lanes[lane].data<double>() + at * inner, static_cast<size_t>(inner)});
      }
      for (int64_t i = 0, to = at * inner; i < inner && context_.shadows > 0; ++i, ++to) {
        const Rounding rounding =
            rounding_of(x_, row + i, inner, stencil, lanes[0].data<double>()[to], format);
        sigma.data<double>()[to] = rounding.sigma;
        doubts.data<uint8_t>()[to] = rounding.doubts;
      }
    }
  });
  return with_rounding(context_, with_doubts(Value(x_.dtype, lanes), doubts), sigma);
}

}  // namespace ulpine
