#include <algorithm>
#include <cmath>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/interpolation.h"
#include "reference/ops/sums/reductions.h"

// Pooling over regions of interest.
namespace ulpine {
namespace {

// A region that needs more samples along one side of a bin is far larger than any image.
constexpr double kMostSamples = 4096;

void check_operands(const Value& x, const Value& regions, int64_t columns) {
  if (x.rank() != 4 || regions.rank() != 2 || regions.shape()[1] != columns) {
    refuse("it needs an image [N,C,H,W] and regions [R,{}], but is given {} and {}", columns,
           describe(x.shape()), describe(regions.shape()));
  }
}

int64_t checked_image(double index, const Value& x) {
  if (std::isnan(index) || index < 0 || index >= static_cast<double>(x.shape()[0])) {
    refuse("a region is in image {}, but the batch has {}", index, x.shape()[0]);
  }
  return static_cast<int64_t>(index);
}

// What a bin gives: the mean or the largest of its samples, or the largest of their four weighted
// corners. The text implies the second for `max`, and ONNX's test has the third.
enum class Pooling : uint8_t { mean, largest_sample, largest_corner };

// One side of a region of RoiAlign.
struct Side {
  Coordinate start, size;
  int64_t bins, pixels;
  int64_t samples = 0;  // in each bin
  uint8_t doubts = 0;

  void count_samples(int64_t sampling_ratio, double unit) {
    const auto needed = [&](double extent) {
      return std::ceil(extent / static_cast<double>(bins));
    };
    const double count =
        sampling_ratio > 0 ? static_cast<double>(sampling_ratio) : needed(size.value);
    if (!std::isfinite(start.value + size.value)) {
      doubts = kNanOperand;
    } else if (count > kMostSamples) {
      doubts = kUnspecified;
    } else {
      samples = static_cast<int64_t>(std::max(0.0, count));
      const bool divides = size.spread == 0 && count * static_cast<double>(bins) == size.value;
      const double slack = divides ? 0 : kReach * size.spread + 2 * unit * std::abs(size.value);
      const bool open = needed(size.value - slack) != needed(size.value + slack);
      if (sampling_ratio <= 0 && open) doubts = kChoice;
    }
  }

  Coordinate position(int64_t bin, int64_t index, double unit) const {
    const double within = (static_cast<double>(index) + 0.5) / static_cast<double>(samples);
    const double along =
        (static_cast<double>(bin) + within) * size.value / static_cast<double>(bins);
    return {start.value + along, std::hypot(start.spread, size.spread) +
                                     0.8 * unit * (std::abs(start.value) + std::abs(along))};
  }

  // The image extends one pixel beyond its outer centres, and is zero from there on.
  Stencil sample(int64_t bin, int64_t index, double unit) const {
    const Coordinate at = position(bin, index, unit);
    const auto end = static_cast<double>(pixels);
    const auto inside = [&](double place) { return place >= -1 && place <= end; };
    Stencil stencil = inside(at.value) ? filter_stencil({}, at) : Stencil();
    const bool surely_outside = at.high() < -1 || at.low() > end;
    if (!surely_outside && !(inside(at.low()) && inside(at.high()))) stencil.doubts |= kChoice;
    place_taps(stencil, [&](int64_t i) { return std::clamp<int64_t>(i, 0, pixels - 1); });
    return stencil;
  }

  Stencil mean(int64_t bin, double unit) const {
    Stencil all;
    const auto count = static_cast<double>(samples);
    for (int64_t index = 0; index < samples; ++index) {
      const Stencil one = sample(bin, index, unit);
      for (const Tap tap : one.taps) all.taps.push_back({tap.offset, tap.weight / count});
      all.weight_error = std::max(all.weight_error, one.weight_error / std::sqrt(count));
      all.shift = std::max(all.shift, one.shift / std::sqrt(count));
      all.doubts |= one.doubts;
    }
    // A backend sums every sample, even where they share their pixels.
    const auto terms = static_cast<double>(all.taps.size());
    place_taps(all, std::identity());
    if (!all.taps.empty()) all.weight_error *= terms / static_cast<double>(all.taps.size());
    return all;
  }

  // The term of a sample's lower pixel, or of its upper one.
  Stencil corner(int64_t bin, int64_t index, bool upper, double unit) const {
    Stencil stencil = sample(bin, index, unit);
    if (stencil.taps.empty()) return stencil;
    const Coordinate at = position(bin, index, unit);
    const double lower = std::floor(std::clamp(at.value, 0.0, static_cast<double>(pixels - 1)));
    for (Tap& tap : stencil.taps) {
      if (tap.offset != static_cast<int64_t>(lower) + (upper ? 1 : 0)) tap.weight = 0;
    }
    // A shift moves a lone term by its pixel's size, and not by the difference to the next.
    stencil.weight_error += 2 * at.spread / unit;
    return stencil;
  }

  // [bins], or [bins, terms] if they are not averaged.
  std::vector<Stencil> stencils(Pooling pooling, double unit) const {
    const bool averaged = pooling == Pooling::mean;
    std::vector<Stencil> all;
    for (int64_t bin = 0; bin < bins; ++bin) {
      if (averaged || samples == 0) all.push_back(mean(bin, unit));
      for (int64_t i = 0; i < samples && !averaged; ++i) {
        if (pooling == Pooling::largest_sample) {
          all.push_back(sample(bin, i, unit));
        } else {
          all.insert(all.end(), {corner(bin, i, false, unit), corner(bin, i, true, unit)});
        }
      }
    }
    for (Stencil& stencil : all) stencil.doubts |= doubts;
    return all;
  }
};

// Gives [C, rows, columns].
Value align_region(Context& context, const Sampler& sampler, const Planes& planes, const Side& rows,
                   const Side& columns, Pooling pooling, double unit) {
  const auto down = rows.stencils(pooling, unit), across = columns.stencils(pooling, unit);
  std::vector<Stencil> stencils;
  for (const Stencil& row : down) {
    for (const Stencil& column : across) stencils.push_back(crossed(row, column, columns.pixels));
  }
  Value y = sampler.sample(planes, stencils);
  if (pooling != Pooling::mean) {
    const Shape by_bin{planes.rows, rows.bins, std::ssize(down) / rows.bins, columns.bins,
                       std::ssize(across) / columns.bins};
    y = reduce_max(context, reshape(y, by_bin), Shape{2, 4});
  }
  return reshape(y, {planes.rows, rows.bins, columns.bins});
}

bool is_half_pixel(const Call& call) {
  const std::string mode = call.string_attribute(
      "coordinate_transformation_mode", call.opset < 16 ? "output_half_pixel" : "half_pixel");
  if (mode != "half_pixel" && mode != "output_half_pixel") {
    refuse("there is no coordinate_transformation_mode \"{}\"", mode);
  }
  return mode == "half_pixel";
}

Value roi_align(Call& call) {
  Context& context = call.context;
  const Value &x = call[0], &regions = call[1], &images = call[2];
  check_operands(x, regions, 4);
  const int64_t count = regions.shape()[0], channels = x.shape()[1];
  if (images.shape() != Shape{count}) {
    refuse("batch_indices has the shape {}, but needs [{}]", describe(images.shape()), count);
  }
  const std::string mode = call.string_attribute("mode", "avg");
  if (mode != "avg" && mode != "max") refuse("mode is \"{}\", not avg or max", mode);
  const Shape shape{count, channels, call.int_attribute("output_height", 1),
                    call.int_attribute("output_width", 1)};
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));
  if (x.size() == 0) refuse("its image, of the shape {}, has no pixels", describe(x.shape()));

  const Pooling pooling =
      mode == "avg" ? Pooling::mean
                    : choose<Pooling>(call, "max takes the largest", {"sample", "weighted corner"},
                                      {Pooling::largest_sample, Pooling::largest_corner});
  const bool half_pixel = is_half_pixel(call);
  Value corners = scale(context, regions, call.float_attribute("spatial_scale", 1));
  if (half_pixel) corners = subtract(context, corners, constant(regions.dtype, 0.5));
  Value extents = subtract(context, slice(corners, 1, 2, 2), slice(corners, 1, 0, 2));
  if (!half_pixel) extents = maximum(context, extents, constant(regions.dtype, 1));
  const auto starts = coordinates_of(slice(corners, 1, 0, 2)), sizes = coordinates_of(extents);

  const double unit = context.format(x.dtype).unit;
  const Sampler sampler(context, x);
  Values pooled;
  for (int64_t r = 0; r < count; ++r) {
    Side columns{starts[2 * r], sizes[2 * r], shape[3], x.shape()[3]};
    Side rows{starts[2 * r + 1], sizes[2 * r + 1], shape[2], x.shape()[2]};
    for (Side* side : {&rows, &columns}) {
      side->count_samples(call.int_attribute("sampling_ratio", 0), unit);
    }
    const int64_t image = checked_image(images.reference().double_at(r), x);
    const Planes planes{image * channels, channels, rows.pixels * columns.pixels};
    pooled.push_back(align_region(context, sampler, planes, rows, columns, pooling, unit));
  }
  return with_doubts(reshape(concat(pooled, 0), shape),
                     selection_doubts(reshape(images, {count, 1, 1, 1})));
}

// The pixels [first, last) of one bin of MaxRoiPool along one axis.
struct Bin {
  int64_t first = 0, last = 0;
  uint8_t doubts = 0;
};

// As in Fast R-CNN: corners round to whole pixels, and bins round outwards.
std::vector<Bin> whole_bins(Coordinate start, Coordinate end, int64_t count, int64_t pixels) {
  uint8_t doubts = 0;
  for (const Coordinate& corner : {start, end}) {
    if (!(std::abs(corner.value) < 0x1p30))
      return std::vector<Bin>(count, {.doubts = kUnspecified});
    if (std::round(corner.low()) != std::round(corner.high())) doubts = kChoice;
  }
  const double first = std::round(start.value);
  const double size = std::max(1.0, std::round(end.value) - first + 1);
  const auto exact = [&](int64_t i) {
    return static_cast<double>(i) * size / static_cast<double>(count);
  };
  const auto in_floats = [&](int64_t i) {
    return static_cast<float>(i) * (static_cast<float>(size) / static_cast<float>(count));
  };
  const auto pixel = [&](double at) {
    return static_cast<int64_t>(std::clamp(first + at, 0.0, static_cast<double>(pixels)));
  };
  std::vector<Bin> bins;
  for (int64_t i = 0; i < count; ++i) {
    Bin& bin =
        bins.emplace_back(pixel(std::floor(exact(i))), pixel(std::ceil(exact(i + 1))), doubts);
    if (bin.first != pixel(std::floor(in_floats(i))) ||
        bin.last != pixel(std::ceil(in_floats(i + 1)))) {
      bin.doubts |= kChoice;
    }
  }
  return bins;
}

// Gives [C, bins, 1]. A small bin repeats its last pixel, and an empty one is zero.
Value bin_maxima(Context& context, const Value& x, int64_t image, std::span<const Bin> rows,
                 std::span<const Bin> columns) {
  const int64_t channels = x.shape()[1], height = x.shape()[2], width = x.shape()[3];
  const auto widest = [](std::span<const Bin> bins) {
    int64_t most = 1;
    for (const Bin& bin : bins) most = std::max(most, bin.last - bin.first);
    return most;
  };
  const int64_t tall = widest(rows), wide = widest(columns);
  const int64_t bins = std::ssize(rows) * std::ssize(columns);
  const Tensor offsets(DType::i64, {channels, bins, tall * wide}), doubts(DType::u8, {bins, 1});
  int64_t* to = offsets.data<int64_t>();
  for (int64_t at = 0; at < channels * bins; ++at) {
    const Bin &row = rows[at % bins / columns.size()], &column = columns[at % columns.size()];
    doubts.data<uint8_t>()[at % bins] = row.doubts | column.doubts;
    const bool empty = row.last <= row.first || column.last <= column.first;
    for (int64_t cell = 0; cell < tall * wide; ++cell) {
      const int64_t y = std::min(row.first + cell / wide, row.last - 1);
      const int64_t line = (image * channels + at / bins) * height + y;
      *to++ = empty ? -1 : line * width + std::min(column.first + cell % wide, column.last - 1);
    }
  }
  const Value maxima = with_doubts(reduce_max(context, take(x, offsets), Shape{2}), doubts);
  // Backends start from the lowest finite number.
  return doubt_where(context, maxima, kNanOperand,
                     [](const Block& y) { return is_inf(y) & (y < 0); });
}

Value max_roi_pool(Call& call) {
  const Value &x = call[0], &regions = call[1];
  check_operands(x, regions, 5);
  const Shape& bins = call.required<Shape>("pooled_shape");
  if (bins.size() != 2) refuse("pooled_shape is {}, but needs two entries", describe(bins));
  const Shape shape{regions.shape()[0], x.shape()[1], bins[0], bins[1]};
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));

  const auto corners = coordinates_of(
      scale(call.context, slice(regions, 1, 1, 4), call.float_attribute("spatial_scale", 1)));
  Values pooled;
  for (int64_t r = 0; r < shape[0]; ++r) {
    const int64_t image = checked_image(std::trunc(regions.reference().double_at(5 * r)), x);
    const Coordinate* box = &corners[4 * r];
    pooled.push_back(bin_maxima(call.context, x, image,
                                whole_bins(box[1], box[3], bins[0], x.shape()[2]),
                                whole_bins(box[0], box[2], bins[1], x.shape()[3])));
  }
  return with_doubts(reshape(concat(pooled, 0), shape),
                     selection_doubts(reshape(slice(regions, 1, 0, 1), {shape[0], 1, 1, 1})));
}

}  // namespace

void add_region_kernels(KernelTable& table) {
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
}

}  // namespace ulpine
