#include <algorithm>
#include <cmath>
#include <ranges>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/interpolation.h"
#include "reference/ops/spatial/window.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

enum class Padding : uint8_t { zeros, border, reflection };

// One spatial axis of the image that GridSample reads.
struct GridAxis {
  int64_t length;
  Padding padding;
  bool align_corners;

  double last() const { return static_cast<double>(length - 1); }
  // How far the image extends beyond its outer pixels' centres.
  double margin() const { return align_corners ? 0 : 0.5; }

  double reflected(double at) const {
    const double width = last() + 2 * margin();
    return width > 0 ? std::abs(std::remainder(at + margin(), 2 * width)) - margin() : 0;
  }

  // The pixel that a whole coordinate reads, or -1 for zero.
  int64_t pixel(double at) const {
    if (padding == Padding::zeros && (at < 0 || at > last())) return -1;
    if (padding == Padding::reflection) at = reflected(at);
    return static_cast<int64_t>(std::clamp(at, 0.0, last()));
  }
};

Padding padding_of(const Call& call) {
  const std::string name = call.string_attribute("padding_mode", "zeros");
  if (name == "zeros") return Padding::zeros;
  if (name == "border") return Padding::border;
  if (name == "reflection") return Padding::reflection;
  refuse("padding_mode is \"{}\", not zeros, border or reflection", name);
}

// Only opset 20 says that a tie goes to the even pixel.
double nearest_whole(const Call& call, double at) {
  const double even = std::nearbyint(at);
  if (call.opset >= 20 || std::abs(at - even) != 0.5) return even;
  return choose<double>(call, "a tie goes", {"to the even pixel", "up", "away from 0", "down"},
                        {even, std::ceil(at), std::round(at), std::floor(at)});
}

Stencil nearest_stencil(const Call& call, const GridAxis& axis, Coordinate at) {
  if (!std::isfinite(at.value)) return {.doubts = kNanOperand};
  const auto nearest = [&](double to) { return axis.pixel(nearest_whole(call, to)); };
  const int64_t pixel = nearest(at.value);
  bool open =
      !std::isfinite(at.spread) || nearest(at.low()) != pixel || nearest(at.high()) != pixel;
  // A tie outside the image may be reflected before it is rounded, or after.
  if (axis.padding == Padding::reflection) open |= nearest(axis.reflected(at.value)) != pixel;
  if (axis.padding != Padding::border && at.high() > -1 && at.low() < axis.last() + 1) {
    open |= kReach * at.spread > 0.5;
  }
  return {.taps = {{pixel, 1}}, .doubts = static_cast<uint8_t>(open ? kChoice : 0)};
}

Stencil filtered_stencil(const GridAxis& axis, const Filter& filter, Coordinate at) {
  if (axis.padding == Padding::zeros) return zero_padded_stencil(filter, at, axis.length);
  uint8_t doubts = 0;
  if (axis.padding == Padding::border) {
    const auto within = [&](double margin, double low, double high) {
      return high >= -margin && low <= axis.last() + margin;
    };
    // Just outside, ONNX's reference gives the border's value, while backends clamp each tap.
    const bool inside = within(axis.margin(), at.high(), at.low());
    const bool near = within(1, at.low(), at.high());
    if (filter.cubic && near && !inside) doubts = kUnspecified;
    if (std::isfinite(at.value) && !within(axis.margin(), at.value, at.value)) {
      at = {std::clamp(at.value, 0.0, axis.last()), near ? at.spread : 0};
    }
  }
  Stencil stencil = filter_stencil(filter, at);
  stencil.doubts |= doubts;
  place_taps(stencil, [&](int64_t i) { return axis.pixel(static_cast<double>(i)); });
  return stencil;
}

// In pixels, computed as a backend would, in the grid's type. The last axis stays innermost first.
std::vector<Coordinate> pixel_coordinates(Context& context, const Value& grid, const Shape& spatial,
                                          bool align_corners) {
  std::vector<double> halves;
  halves.reserve(spatial.size());
  for (const int64_t length : std::views::reverse(spatial)) {
    halves.push_back(static_cast<double>(length - (align_corners ? 1 : 0)) / 2);
  }
  Value at = multiply(context, add(context, grid, constant(grid.dtype, 1)),
                      constant(grid.dtype, {std::ssize(halves)}, halves));
  if (!align_corners) at = subtract(context, at, constant(grid.dtype, 0.5));
  return coordinates_of(at);
}

Value take_nearest(const Value& x, int64_t area, int64_t image, std::span<const Stencil> stencils) {
  const int64_t channels = x.shape()[1], points = std::ssize(stencils);
  const Tensor offsets(DType::i64, {channels, points}), doubts(DType::u8, {points});
  for (int64_t point = 0; point < points; ++point) {
    const Stencil& stencil = stencils[point];
    doubts.data<uint8_t>()[point] = stencil.doubts;
    const int64_t pixel = stencil.taps.empty() ? -1 : stencil.taps[0].offset;
    for (int64_t channel = 0; channel < channels; ++channel) {
      offsets.data<int64_t>()[channel * points + point] =
          pixel < 0 ? -1 : (image * channels + channel) * area + pixel;
    }
  }
  return with_doubts(take(x, offsets), doubts);
}

Value grid_sample(Call& call) {
  Context& context = call.context;
  const Value &x = call[0], &grid = call[1];
  const Shape spatial = spatial_extents(x);
  const int64_t batch = x.shape()[0], channels = x.shape()[1], rank = std::ssize(spatial);
  if (grid.rank() != x.rank() || grid.shape()[0] != batch || grid.shape().back() != rank) {
    refuse("a grid of the shape {} does not suit an image of the shape {}", describe(grid.shape()),
           describe(x.shape()));
  }
  const std::string mode = call.string_attribute("mode", "linear");
  const bool nearest = mode == "nearest";
  const Filter filter{.cubic = mode == "cubic" || mode == "bicubic"};
  if (!nearest && !filter.cubic && mode != "linear" && mode != "bilinear") {
    refuse("mode is \"{}\", not nearest, linear or cubic", mode);
  }
  const Padding padding = padding_of(call);
  const bool align_corners = call.flag("align_corners");
  const Shape outputs(grid.shape().begin() + 1, grid.shape().end() - 1);
  const Shape shape = image_shape(batch, channels, outputs);
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));
  if (x.size() == 0) refuse("its image, of the shape {}, has no pixels", describe(x.shape()));

  const auto coordinates = pixel_coordinates(context, grid, spatial, align_corners);
  const int64_t area = element_count(spatial), points = element_count(outputs);
  std::optional<Sampler> sampler;
  if (!nearest) sampler.emplace(context, is_float(x.dtype) ? x : cast(context, x, DType::f32));
  Values images;
  for (int64_t image = 0; image < batch; ++image) {
    std::vector<Stencil> stencils(points, {.taps = {{0, 1}}});
    for (int64_t point = 0; point < points; ++point) {
      for (int64_t d = 0; d < rank; ++d) {
        const GridAxis axis{spatial[d], padding, align_corners};
        const Coordinate at = coordinates[(image * points + point + 1) * rank - 1 - d];
        const Stencil along =
            nearest ? nearest_stencil(call, axis, at) : filtered_stencil(axis, filter, at);
        stencils[point] = crossed(stencils[point], along, axis.length);
      }
    }
    images.push_back(nearest ? take_nearest(x, area, image, stencils)
                             : sampler->sample({image * channels, channels, area}, stencils));
  }
  const Value y = reshape(concat(images, 0), shape);
  return y.dtype == x.dtype ? y : cast(context, y, x.dtype);
}

// Each row is a point's coordinates, innermost first, and then 1.
Value base_grid(Context& context, DType dtype, const Shape& spatial, bool align_corners) {
  const int64_t rank = std::ssize(spatial), points = element_count(spatial);
  const Tensor rows(DType::f64, {points, rank + 1});
  const Tensor doubts = Tensor::zeros(DType::u8, {rank + 1});
  Shape position(rank);
  for (int64_t point = 0; point < points; ++point, ulpine::advance(position, spatial)) {
    double* row = rows.data<double>() + point * (rank + 1);
    for (int64_t d = 0; d < rank; ++d) {
      const auto width = static_cast<double>(spatial[d] - (align_corners ? 1 : 0));
      const auto from_centre = static_cast<double>(2 * position[d] + 1 - spatial[d]);
      row[rank - 1 - d] = width > 0 ? from_centre / width : -1;
      // A single pixel cannot be at both corners.
      if (width == 0) doubts.data<uint8_t>()[rank - 1 - d] = kUnspecified;
    }
    row[rank] = 1;
  }
  // Backends step from -1, so the error is absolute. ONNX's function body does so in float32.
  const double sigma = 1.2 * std::max(1.0, 0x1p-24 / context.format(dtype).unit);
  return with_rounding(context, with_doubts(Value(dtype, {rows}), doubts),
                       constant(DType::f64, sigma).reference());
}

Value affine_grid(Call& call) {
  const Value& theta = call[0];
  const Shape size = call.integers(1);
  const int64_t rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || theta.shape() != Shape{size[0], rank, rank + 1}) {
    refuse("theta has the shape {}, which does not suit the size {}", describe(theta.shape()),
           describe(size));
  }
  const Shape spatial(size.begin() + 2, size.end());
  const Value base = base_grid(call.context, theta.dtype, spatial, call.flag("align_corners"));
  Shape shape = spatial;
  shape.insert(shape.begin(), size[0]);
  shape.push_back(rank);
  return reshape(matmul_transposed(call.context, base, theta), shape);
}

}  // namespace

void add_grid_kernels(KernelTable& table) {
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
}

}  // namespace ulpine
