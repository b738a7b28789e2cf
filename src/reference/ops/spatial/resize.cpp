#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/resize_axes.h"

namespace ulpine {
namespace {

// x seen as [rows, axis, inner].
Planes planes_around(const Value& x, int64_t axis) {
  return {0, extent(x.shape(), 0, axis), x.shape()[axis], extent(x.shape(), axis + 1, x.rank())};
}

// One byte for each result along the axis, shaped to broadcast.
Tensor by_position(DType dtype, const ResizeAxis& axis, const std::function<int(int64_t)>& entry) {
  Tensor column(dtype, {axis.output, 1});
  for (int64_t i = 0; i < axis.output; ++i) column.data<uint8_t>()[i] = entry(i);
  return column;
}

Value pick_pixels(const Value& x, const Planes& planes, const Shape& sources) {
  const Tensor offsets(DType::i64, {planes.rows, std::ssize(sources), planes.inner});
  int64_t* to = offsets.data<int64_t>();
  for (int64_t row = 0; row < planes.rows; ++row) {
    for (const int64_t source : sources) {
      std::iota(to, to + planes.inner, (row * planes.length + source) * planes.inner);
      to += planes.inner;
    }
  }
  return take(x, offsets);
}

using Rounder = double (*)(double);
constexpr Rounder kDown = [](double x) { return std::floor(x); };
constexpr Rounder kUp = [](double x) { return std::ceil(x); };

Rounder nearest_rounder(const Call& call) {
  const std::string mode = call.string_attribute("nearest_mode", "round_prefer_floor");
  if (mode == "floor") return kDown;
  if (mode == "ceil") return kUp;
  if (mode == "round_prefer_floor") return [](double x) { return std::ceil(x - 0.5); };
  if (mode == "round_prefer_ceil") return [](double x) { return std::floor(x + 0.5); };
  refuse("there is no nearest_mode \"{}\"", mode);
}

Value nearest_along(Call& call, const Value& x, const Planes& planes, const ResizeAxis& axis) {
  // Before opset 11 nothing says which way to round when shrinking, and backends differ.
  const bool early = is_early_resize(call) && axis.transform == Transform::asymmetric;
  const Rounder round_low = early ? kDown : nearest_rounder(call);
  const Rounder round = early && axis.scale() < 1 ? kUp : round_low;
  const auto pixel = [&](double at) {
    return static_cast<int64_t>(std::clamp(at, 0.0, static_cast<double>(axis.input - 1)));
  };
  Shape usual, other;
  for (int64_t i = 0; i < axis.output; ++i) {
    const Coordinate at = axis.source(i);
    usual.push_back(pixel(round(at.value)));
    const int64_t below = pixel(round_low(at.low()));
    other.push_back(below != usual.back() ? below : pixel(round(at.high())));
  }
  Value y = pick_pixels(x, planes, usual);
  if (usual == other) return y;
  const Tensor open =
      by_position(DType::boolean, axis, [&](int64_t i) { return usual[i] != other[i]; });
  return either(call.context, open, y, pick_pixels(x, planes, other));
}

Value filtered_along(Call& call, const Value& x, const Planes& planes, const ResizeAxis& axis,
                     bool cubic) {
  const Filter filter{cubic, call.float_attribute("cubic_coeff_a", -0.75F),
                      call.flag("antialias") ? std::max(1.0, 1 / axis.scale()) : 1};
  const bool exclude_outside = call.flag("exclude_outside");
  const auto length = static_cast<double>(axis.input);
  std::vector<Stencil> stencils;
  for (int64_t i = 0; i < axis.output; ++i) {
    const Coordinate at = axis.source(i);
    const bool extrapolated = at.high() < -1 || at.low() > length;
    Stencil& stencil = stencils.emplace_back();
    if (extrapolated && axis.transform == Transform::tf_crop_and_resize) continue;
    stencil = filter_stencil(filter, at);
    if (exclude_outside) {
      std::erase_if(stencil.taps, [&](Tap t) { return t.offset < 0 || t.offset >= axis.input; });
    }
    double total = 0;
    for (const Tap& tap : stencil.taps) total += tap.weight;
    if (total == 0) total = 1;
    for (Tap& tap : stencil.taps) tap.weight /= total;
    // Where little of the filter lies inside, normalising magnifies its errors.
    const double gain = std::max(1.0, filter.width / std::abs(total));
    stencil.weight_error *= gain;
    stencil.shift *= gain;
    place_taps(stencil, [&](int64_t p) { return std::clamp<int64_t>(p, 0, axis.input - 1); });
  }
  return Sampler(call.context, x).sample(planes, stencils);
}

// Puts extrapolation_value wherever the source lies outside the image.
Value extrapolate(Call& call, const Value& y, const ResizeAxis& axis, int64_t dimension) {
  const auto outside = [&](double at) {
    return at < 0 || at > static_cast<double>(axis.input - 1);
  };
  const Tensor beyond =
      by_position(DType::boolean, axis, [&](int64_t i) { return outside(axis.source(i).value); });
  const Tensor open = by_position(DType::boolean, axis, [&](int64_t i) {
    const Coordinate at = axis.source(i);
    return outside(at.low()) != outside(at.high());
  });
  Context& context = call.context;
  const Value fill =
      cast(context, constant(DType::f32, call.float_attribute("extrapolation_value", 0)), y.dtype);
  const Planes planes = planes_around(y, dimension);
  const Value rows = reshape(y, {planes.rows, planes.length, planes.inner});
  const Value filled = where(context, Value(beyond), fill, rows);
  return reshape(either(context, open, filled, where(context, Value(beyond), rows, fill)),
                 y.shape());
}

// Nothing says how an interpolated integer is rounded: backends truncate, round, or use fixed
// point.
Value to_integers(Context& context, const Value& y, DType dtype) {
  const auto lowest = static_cast<double>(lowest_integer(dtype));
  const auto highest = static_cast<double>(highest_integer(dtype));
  const auto held = [=](const Block& x) { return min(max(x, lowest), highest); };
  Value result = elementwise(
      context, dtype, {y},
      {.value = [&](std::span<const Block> x) { return held(round_even(x[0])); },
       .noise =
           [&](Noise& n) {
             staircase_noise(n, held(floor(n.x[0].low())), held(ceil(n.x[0].high())), 1);
             n.doubt((n.x[0].low() <= lowest - 1) | (n.x[0].high() >= highest + 1), kOutOfRange);
           }});
  // The first two shadows round all up and all down. Truncation is neither, where signs are mixed.
  constexpr size_t kTruncating = 3;
  if (result.lanes.size() > kTruncating) {
    const Elementwise cut{.value = [&](std::span<const Block> x) { return held(trunc(x[0])); },
                          .noise = {}};
    result.lanes[kTruncating] = elementwise(context, dtype, {y}, cut).lane(kTruncating);
  }
  return result;
}

Value resize(Call& call) {
  const Value& x = call[0];
  const std::string mode = call.string_attribute("mode", "nearest");
  if (mode != "nearest" && mode != "linear" && mode != "bilinear" && mode != "cubic") {
    refuse("mode is \"{}\", not nearest, linear or cubic", mode);
  }
  const std::vector<ResizeAxis> axes = resize_axes(call);
  Shape shape;
  for (const ResizeAxis& axis : axes) shape.push_back(axis.output);
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));

  // Shrinking first keeps what lies between small.
  Shape order = axis_range(0, x.rank());
  // Backends also filter spatial axes that stay as they are, where a weight of 0 spreads NaN.
  const bool spreads_nan =
      mode != "nearest" && is_float(x.dtype) &&
      any_element(x.reference(), [](const Block& pixels) { return !is_finite(pixels); });
  std::erase_if(order, [&](int64_t d) {
    return axes[d].is_identity() && (!spreads_nan || d < x.rank() - 3);
  });
  std::ranges::reverse(order);
  std::ranges::stable_partition(order, [&](int64_t d) { return axes[d].output < axes[d].input; });
  const bool through_floats = mode != "nearest" && !is_float(x.dtype) && !order.empty();
  Value y = through_floats ? cast(call.context, x, DType::f32) : x;
  for (const int64_t d : order) {
    const Planes planes = planes_around(y, d);
    shape = y.shape();
    shape[d] = axes[d].output;
    y = mode == "nearest" ? nearest_along(call, y, planes, axes[d])
                          : filtered_along(call, y, planes, axes[d], mode == "cubic");
    y = reshape(y, shape);
  }
  for (const int64_t d : order) {
    if (axes[d].transform == Transform::tf_crop_and_resize) y = extrapolate(call, y, axes[d], d);
  }
  return through_floats ? to_integers(call.context, y, x.dtype) : y;
}

}  // namespace

void add_resize_kernels(KernelTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", resize);
}

}  // namespace ulpine
