#include "tools/generate/ops/quantized.h"
#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;

  int64_t extent(size_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  int64_t padding(size_t i) const { return pads[i] + pads[i + kernel.size()]; }
};

bool has_fixed_image(const Sketch& x) { return is_fixed(std::span(x.shape).subspan(1)); }

// Sets the strides and dilations. Each pad is smaller than the kernel, as runtimes demand.
Window draw_window(Step& s, size_t count, bool may_dilate, bool padded) {
  Window window{Shape(count), Shape(count, 1), Shape(count, 1), Shape(2 * count, 0)};
  for (int64_t& size : window.kernel) size = s.one_of({1, 2, 2, 3, 3});
  if (s.chance(0.5)) {
    for (int64_t& stride : window.strides) stride = s.one_of({1, 2, 2, 3});
    s.set("strides", window.strides);
  }
  if (may_dilate && s.chance(0.25)) {
    for (int64_t& dilation : window.dilations) dilation = s.between(1, 2);
    s.set("dilations", window.dilations);
  }
  if (padded) {
    for (size_t i = 0; i < 2 * count; ++i) window.pads[i] = s.below(window.kernel[i % count]);
    s.set("pads", window.pads);
  }
  return window;
}

// The output's shape, with the channels of x. Nothing where the specification is unclear.
std::optional<Shape> slide(Step& s, Shape& kernel, bool is_pool, bool may_dilate) {
  if (!has_fixed_image(s.x)) return {};
  const std::string_view mode =
      s.chance(0.75) ? "" : s.one_of({"SAME_UPPER", "SAME_LOWER", "VALID"});
  const bool same = mode.starts_with("SAME");
  if (!mode.empty()) s.set("auto_pad", mode);
  const bool dilates = may_dilate && (!same || (is_pool && s.chance(0.3)));
  const bool padded = mode.empty() && s.chance(0.65);
  const Window window = draw_window(s, s.x.shape.size() - 2, dilates, padded);
  const bool ceil = is_pool && mode.empty() && s.flag("ceil_mode", 0.3);
  kernel = window.kernel;
  Shape shape = s.x.shape;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t size = shape[i + 2];
    const int64_t stride = window.strides[i];
    const int64_t room = same ? size - 1 : size + window.padding(i) - window.extent(i);
    const int64_t last = (room + (ceil ? stride - 1 : 0)) / stride;
    if (room < 0 || (same && last * stride + window.extent(i) < size)) return {};
    // Each window of a pool must reach the image.
    if (is_pool && (last * stride >= size + window.pads[i] || window.dilations[i] > size))
      return {};
    shape[i + 2] = last + 1;
  }
  return shape;
}

int64_t set_group(Step& s) {
  const int64_t channels = s.x.shape[1];
  const int64_t group = s.chance(0.6) ? 1 : channels % 2 == 0 && s.chance(0.5) ? 2 : channels;
  if (group > 1) s.set("group", group);
  return group;
}

bool gives_convolved(Step& s, const Shape& weights, const Shape& shape, int64_t terms) {
  Bounds bounds =
      summed(s.x.bounds * s.parameter(s.x.dtype, weights, around_zero(1)).bounds, terms);
  if (s.chance(0.6)) bounds = bounds + s.parameter(s.x.dtype, {shape[1]}, around_zero(2)).bounds;
  return s.gives(shape, bounds);
}

bool convolve(Step& s) {
  Shape weights;
  auto shape = slide(s, weights, false, true);
  if (!shape) return false;
  if (s.chance(0.5)) s.set("kernel_shape", weights);
  const int64_t group = set_group(s);
  const int64_t filters = (*shape)[1] = group * (group > 1 ? s.between(1, 2) : s.size());
  const int64_t terms = most_elements(weights) * s.x.shape[1] / group;
  weights.insert(weights.begin(), {filters, s.x.shape[1] / group});
  if (is_float(s.x.dtype)) return gives_convolved(s, weights, *shape, terms);
  const auto dtype = add_quantized_operands(s, weights, filters);
  if (s.op.name == "QLinearConv" && s.chance(0.5)) {
    s.parameter(DType::i32, {filters}, around_zero(500));
  }
  return dtype &&
         s.gives(*dtype, *shape, overlap(limits_of(*dtype), summed(around_zero(65025), terms)));
}

bool convolve_transposed(Step& s) {
  if (!has_fixed_image(s.x)) return false;
  const size_t count = s.x.shape.size() - 2;
  const bool same = s.chance(0.2);
  if (same) s.set("auto_pad", s.one_of({"SAME_UPPER", "SAME_LOWER"}));
  const Window window = draw_window(s, count, true, !same && s.chance(0.5));
  Shape extra(count, 0);
  if (!same && s.chance(0.3)) {
    for (size_t i = 0; i < count; ++i) extra[i] = s.below(window.strides[i]);
    s.set("output_padding", extra);
  }
  const int64_t group = set_group(s);
  Shape shape = s.x.shape;
  shape[1] = group * s.between(1, 3);
  for (size_t i = 0; i < count; ++i) {
    int64_t& size = shape[i + 2];
    size = same ? size * window.strides[i]
                : (size - 1) * window.strides[i] + extra[i] + window.extent(i) - window.padding(i);
    if (size < 1 || (same && window.extent(i) < window.strides[i])) return false;
  }
  Shape weights = window.kernel;
  weights.insert(weights.begin(), {s.x.shape[1], shape[1] / group});
  return gives_convolved(s, weights, shape, most_elements(window.kernel) * s.x.shape[1] / group);
}

Bounds pooled_bounds(Step& s, int64_t count) {
  if (!s.op.name.ends_with("LpPool")) return with_zero(s.x.bounds);
  if (s.chance(0.6)) s.set("p", s.between(1, 3));
  return summed({0, s.x.bounds.magnitude()}, count);
}

bool pool(Step& s) {
  const bool is_max = s.op.name == "MaxPool";
  const bool is_average = s.op.name == "AveragePool";
  Shape kernel;
  const auto shape = slide(s, kernel, true, is_max || s.opset >= (is_average ? 19 : 18));
  if (!shape ||
      (!is_max && !is_average && s.opset < 18 && s.node.attributes.contains("ceil_mode"))) {
    return false;
  }
  s.set("kernel_shape", kernel);
  if (is_average) s.flag("count_include_pad", 0.4);
  if (!s.gives(*shape, pooled_bounds(s, most_elements(kernel)))) return false;
  if (!is_max || s.chance(s.x.is_source() ? 0.6 : 0.95)) return true;
  s.flag("storage_order", 0.3);
  return s.gives(DType::i64, *shape, {0, static_cast<double>(most_elements(s.x.shape))});
}

bool pool_globally(Step& s) {
  Shape shape = s.x.shape;
  std::fill(shape.begin() + 2, shape.end(), 1);
  return s.gives(shape, pooled_bounds(s, most_elements(std::span(s.x.shape).subspan(2))));
}

void set_interpolation(Step& s, std::string_view mode, bool shrinks) {
  s.set("mode", mode);
  if (s.chance(0.7)) {
    s.set("coordinate_transformation_mode",
          s.one_of({"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel",
                    s.opset >= 19 ? "half_pixel_symmetric" : "asymmetric"}));
  }
  if (mode == "nearest" && s.chance(0.7)) {
    s.set("nearest_mode", s.one_of({"floor", "ceil", "round_prefer_ceil", "round_prefer_floor"}));
  }
  if (mode == "cubic") s.flag("exclude_outside", 0.3);
  if (mode == "cubic" && s.chance(0.3)) s.set_real("cubic_coeff_a", -0.5);
  if (mode != "nearest" && s.opset >= 18 && is_float(s.x.dtype) && shrinks)
    s.flag("antialias", 0.4);
}

bool resize(Step& s) {
  const int64_t rank = s.x.rank();
  std::string_view mode = "nearest";
  if (rank == 2 || rank == 4) {
    mode = s.one_of({"nearest", "linear", is_float(s.x.dtype) ? "cubic" : "nearest"});
  }
  const bool by_scales = s.chance(0.5);
  const int64_t first = mode == "nearest" && s.chance(0.3) ? 0 : std::max<int64_t>(rank - 2, 0);
  Shape shape = s.x.shape;
  std::vector<double> scales(rank, 1);
  bool shrinks = false;
  for (int64_t i = first; i < rank; ++i) {
    if (shape[i] < 0) return false;
    if (by_scales) scales[i] = s.one_of({0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.0, 3.0});
    shape[i] = by_scales ? static_cast<int64_t>(shape[i] * scales[i]) : s.between(1, 8);
    if (shape[i] == 0) return false;
    shrinks |= shape[i] < s.x.shape[i];
  }
  set_interpolation(s, mode, shrinks);
  Shape sizes = shape;
  if (s.opset >= 18 && s.chance(0.3)) {
    Shape axes;
    for (int64_t i = first; i < rank; ++i) axes.push_back(i);
    s.set("axes", axes);
    scales.erase(scales.begin(), scales.begin() + first);
    sizes.erase(sizes.begin(), sizes.begin() + first);
  }
  s.omit();
  if (by_scales) {
    s.literal(Tensor::from_doubles(DType::f32, {std::ssize(scales)}, scales));
  } else {
    s.omit();
    s.integers(sizes);
  }
  return (by_scales || is_fixed(sizes)) &&
         s.gives(shape, mode == "cubic" ? around_zero(3 * s.x.bounds.magnitude()) : s.x.bounds);
}

bool sample_grid(Step& s) {
  const bool renamed = s.opset >= 20;
  s.set("mode", s.one_of({renamed ? "linear" : "bilinear", renamed ? "cubic" : "bicubic",
                          renamed ? "linear" : "bilinear", "nearest"}));
  s.set("padding_mode", s.one_of({"zeros", "border", "reflection"}));
  s.flag("align_corners", 0.5);
  const Shape grid{s.x.shape[0], s.between(1, 4), s.between(1, 4), 2};
  s.parameter(s.x.dtype, grid, around_zero(s.one_of({1.0, 1.0, 2.5})));
  return s.gives({grid[0], s.x.shape[1], grid[1], grid[2]},
                 around_zero(3 * s.x.bounds.magnitude()));
}

bool align_regions(Step& s) {
  const Shape shape{s.between(1, 3), s.x.shape[1], s.between(1, 3), s.between(1, 3)};
  std::vector<double> corners(4 * shape[0]);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double side = s.x.shape[3 - i % 2];
    corners[i] = (i % 4 < 2 ? 0 : corners[i - 2]) + s.between(1, 13) * side / 24;
  }
  s.literal(Tensor::from_doubles(s.x.dtype, {shape[0], 4}, corners));
  s.parameter(DType::i64, {shape[0]}, {0, s.x.shape[0] - 1.0});
  s.set("output_height", shape[2]);
  s.set("output_width", shape[3]);
  s.set("sampling_ratio", s.between(0, 2));
  if (s.chance(0.3)) s.set_real("spatial_scale", 0.5);
  if (s.opset >= 16 && s.chance(0.5)) s.set("coordinate_transformation_mode", "output_half_pixel");
  return s.gives(shape, with_zero(s.x.bounds));
}

bool fold_columns(Step& s) {
  const size_t count = s.one_of({2, 2, 2, 3});
  const Window window = draw_window(s, count, true, s.chance(0.4));
  const int64_t block = most_elements(window.kernel);
  if (!has_fixed_image(s.x) || s.x.shape[1] % block != 0) return false;
  Shape image(count, 1);  // first, how many blocks lie along each axis
  for (int64_t factor = 2, rest = s.x.shape[2]; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) s.pick(image) *= factor;
  }
  for (size_t i = 0; i < count; ++i) {
    image[i] = (image[i] - 1) * window.strides[i] + window.extent(i) - window.padding(i);
    if (image[i] < 1) return false;
  }
  s.integers(image);
  s.integers(window.kernel);
  image.insert(image.begin(), {s.x.shape[0], s.x.shape[1] / block});
  return s.gives(image, with_zero(summed(s.x.bounds, block)));
}

constexpr Rule on_images(bool (*build)(Step&)) { return {build, 3, kHighestRank, false}; }
constexpr Bounds kCubable = around_zero(30);

constexpr Operator kSpatialOperators[] = {
    {"Conv", on_images(convolve), kSingle, kFloats, 13, 12},
    {"ConvInteger", on_images(convolve), kBytes, kBytes, 13, 4},
    {"QLinearConv", on_images(convolve), kBytes, kBytes, 13, 6},
    {"ConvTranspose", on_images(convolve_transposed), kSingle, kFloats, 13, 4},
    {"AveragePool", on_images(pool), kSingle, kFloats, 13, 6},
    {"LpPool", on_images(pool), kSingle, kFloats, 13, 3, nullptr, kCubable},
    {"MaxPool", on_images(pool), kReal | kBytes, kFloats | kBytes, 13, 6},
    {"GlobalAveragePool", on_images(pool_globally), kSingle, kFloats, 13, 1},
    {"GlobalLpPool", on_images(pool_globally), kSingle, kReal, 13, 1, nullptr, kCubable},
    {"GlobalMaxPool", on_images(pool_globally), kSingle, kFloats, 13, 1},
    {"Resize", {resize, 1, 4, false}, kSingle | kI32 | kBytes, kNumbers | kBf16, 13, 5},
    {"GridSample", {sample_grid, 4, 4, false}, kF32, kFloats, 16, 3},
    {"RoiAlign", {align_regions, 4, 4, false, false}, kF32 | kF64, kFloats, 13, 2},
    {"Col2Im", {fold_columns, 3, 3, false}, kSingle, kFloats, 18, 6},
};

}  // namespace

std::span<const Operator> spatial_operators() { return kSpatialOperators; }

}  // namespace ulpine::generation
