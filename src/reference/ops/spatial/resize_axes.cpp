#include "reference/ops/spatial/resize_axes.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"

namespace ulpine {
namespace {

Transform transform_of(const Call& call) {
  if (is_early_resize(call)) {
    // Before opset 11 nothing says where the pixels lie.
    constexpr std::array kFair{Transform::asymmetric, Transform::half_pixel,
                               Transform::align_corners};
    return kFair[ask(call, "positions are those of",
                     {"asymmetric", "half_pixel", "align_corners"})];
  }
  constexpr std::array<std::string_view, 7> kNames{
      "half_pixel",    "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
      "align_corners", "asymmetric",           "tf_crop_and_resize"};
  const std::string name = call.string_attribute("coordinate_transformation_mode", kNames[0]);
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) refuse("there is no coordinate_transformation_mode \"{}\"", name);
  return static_cast<Transform>(found - kNames.begin());
}

// Every transform is steps * numerator / denominator + offset.
struct Line {
  double steps, numerator, denominator, offset;
  double cancelled = 0;  // the size of the terms that the offset is made of
};

Line line_of(const ResizeAxis& axis, double x) {
  const auto input = static_cast<double>(axis.input), output = static_cast<double>(axis.output);
  switch (axis.transform) {
    case Transform::asymmetric: return {x, axis.original, axis.resized, 0};
    case Transform::tf_half_pixel_for_nn: return {x + 0.5, axis.original, axis.resized, 0};
    case Transform::pytorch_half_pixel:
      if (axis.output == 1) return {0, 1, 1, axis.lone_source};
      [[fallthrough]];
    case Transform::half_pixel: return {x + 0.5, axis.original, axis.resized, -0.5};
    case Transform::half_pixel_symmetric: {
      // Measured from the centre of the image, which is where the centre of the result lies.
      const bool whole = input * axis.scale() == output;
      const bool exact = whole && static_cast<float>(axis.scale()) == axis.scale();
      if (exact) return {x + 0.5, axis.original, axis.resized, -0.5};
      return {x + 0.5 - output / 2, axis.original, axis.resized, (input - 1) / 2, input / 2};
    }
    case Transform::align_corners: return {x, input - 1, axis.output > 1 ? axis.length - 1 : 1, 0};
    case Transform::tf_crop_and_resize: break;
  }
  const double inner = axis.start != 0 || axis.end != 1 ? 1 : 0;
  const double ends = inner * (std::abs(axis.start) + std::abs(axis.end)) * (input - 1) / 2;
  if (axis.output == 1) return {0, 1, 1, (axis.start + axis.end) * (input - 1) / 2, ends};
  return {x, (axis.end - axis.start) * (input - 1), axis.length - 1, axis.start * (input - 1),
          x > 0 || axis.start != 0 ? ends : 0};
}

// Whether the usual ways to arrange that line in T all give `exact`.
template <typename T>
bool always_gives(const Line& line, double exact) {
  const T steps = line.steps, above = line.numerator, below = line.denominator;
  const T offset = line.offset, slope = above / below, scale = below / above;
  const std::array<T, 6> ways{steps * above / below + offset, steps * slope + offset,
                              steps / scale + offset,         steps * (1 / scale) + offset,
                              std::fma(steps, slope, offset), steps * above * (1 / below) + offset};
  return std::ranges::all_of(ways, [exact](T way) { return way == exact; });
}

std::vector<double> given_scales(Call& call) {
  if (const auto* listed = call.node.find<std::vector<float>>("scales")) {
    return {listed->begin(), listed->end()};
  }
  const size_t index = is_early_resize(call) ? 1 : 2;
  return call.has(index) ? call.doubles(index) : std::vector<double>();
}

int64_t checked_size(double size) {
  if (std::isnan(size) || size < 0 || size >= 0x1p48) refuse("an axis would get the size {}", size);
  return static_cast<int64_t>(size);
}

void apply_scale(Call& call, ResizeAxis& axis, double scale) {
  if (!(scale > 0)) refuse("the scale {} is not positive", scale);
  axis.resized = scale;
  const double exact = static_cast<double>(axis.input) * scale;
  axis.output = scale == 1 ? axis.input : checked_size(static_cast<float>(exact));
  // The text also multiplies by the region's extent; ONNX's shape inference does not.
  if (axis.output != std::floor(exact * (axis.end - axis.start))) call.path_uncertain = true;
}

void keep_aspect_ratio(Call& call, std::span<ResizeAxis* const> axes) {
  const std::string policy = call.string_attribute("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || axes.empty()) return;
  if (policy != "not_larger" && policy != "not_smaller") {
    refuse("there is no keep_aspect_ratio_policy \"{}\"", policy);
  }
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizeAxis::scale);
  const ResizeAxis leader = policy == "not_larger" ? *least : *most;
  for (ResizeAxis* axis : axes) {
    axis->resized = leader.resized;
    axis->original = leader.original;
    const auto input = static_cast<double>(axis->input);
    axis->output = checked_size(input * leader.resized / leader.original + 0.5);
    const float in_floats = static_cast<float>(leader.scale()) * static_cast<float>(input);
    if (std::round(in_floats) != static_cast<float>(axis->output)) call.path_uncertain = true;
  }
}

void apply_region(Call& call, std::span<ResizeAxis* const> axes) {
  const std::vector<double> region = call.doubles(1);
  if (region.size() != 2 * axes.size()) {
    refuse("roi has {} entries, but needs {}", region.size(), 2 * axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i]->start = region[i];
    axes[i]->end = region[axes.size() + i];
    if (!std::isfinite(axes[i]->end - axes[i]->start)) refuse("roi is not finite");
  }
}

// Where a scale gives a fractional length, the text takes the scale to be the ratio of the rounded
// lengths. ONNX's tests keep the given scale, and the unrounded length with it.
void read_lengths(const Call& call, ResizeAxis& axis) {
  const double unrounded = static_cast<double>(axis.input) * axis.scale();
  axis.length = static_cast<double>(axis.output);
  if (axis.output == 0) return;
  // By the formula this mode shifts even the batch and the channels. Backends leave them be.
  if (axis.transform == Transform::tf_half_pixel_for_nn && axis.scale() == 1 &&
      ask(call, "a scale of 1", {"shifts by half a pixel", "copies"}) == 1) {
    axis.transform = Transform::asymmetric;
  }
  if (axis.transform == Transform::pytorch_half_pixel && axis.output == 1 && axis.input > 1) {
    // ONNX's Python reference takes -0.5, or half_pixel's place if the length was rounded.
    const double by_python = unrounded == 1 ? -0.5 : 0.5 / axis.scale() - 0.5;
    axis.lone_source =
        choose<double>(call, "a single pixel is read",
                       {"at 0", "where ONNX's Python reference does"}, {0, by_python});
  }
  if (std::abs(unrounded - axis.length) <= 0x1p-22 * unrounded) return;
  const bool by_length =
      axis.transform == Transform::align_corners || axis.transform == Transform::tf_crop_and_resize;
  if (by_length && ask(call, "a fractional length is", {"rounded", "not rounded"}) == 1)
    axis.length = unrounded;
  if (by_length && !call.flag("antialias")) return;
  // Some backends keep the given scale, but copy an axis whose length stays.
  if (choose<int>(call, "the scale is",
                  {"as given", "the ratio of the lengths", "1 on an axis that keeps its length"},
                  {0, 1, axis.input == axis.output ? 1 : 0}) == 1) {
    axis.resized = static_cast<double>(axis.output);
    axis.original = static_cast<double>(axis.input);
  }
}

}  // namespace

bool ResizeAxis::is_identity() const {
  return input == output && scale() == 1 && start == 0 && end == 1 &&
         transform != Transform::tf_half_pixel_for_nn;
}

Coordinate ResizeAxis::source(int64_t position) const {
  const Line line = line_of(*this, static_cast<double>(position));
  const double travelled = line.steps * line.numerator / line.denominator;
  const double exact = travelled + line.offset;
  if (line.cancelled == 0 && always_gives<float>(line, exact) &&
      always_gives<double>(line, exact)) {
    return {exact};
  }
  const double largest = std::abs(travelled) + std::abs(line.offset) + line.cancelled;
  return {exact, 0.6 * largest * float_format(DType::f32).unit_roundoff()};
}

std::vector<ResizeAxis> resize_axes(Call& call) {
  const Value& x = call[0];
  const Transform transform = transform_of(call);
  std::vector<ResizeAxis> all;
  for (const int64_t size : x.shape()) all.push_back({transform, size, size});
  std::vector<ResizeAxis*> named;
  for (const int64_t axis :
       resolve_axes(call.ints_attribute("axes", axis_range(0, x.rank())), x.rank())) {
    named.push_back(&all[axis]);
  }
  if (transform == Transform::tf_crop_and_resize) apply_region(call, named);

  const std::vector<double> scales = given_scales(call);
  const Shape sizes = call.has(3) ? call.integers(3) : Shape();
  if (!scales.empty() && !sizes.empty()) refuse("it is given both scales and sizes");
  if (scales.size() + sizes.size() != named.size()) {
    refuse("it needs {} scales or sizes, but has {}", named.size(), scales.size() + sizes.size());
  }
  for (size_t i = 0; i < scales.size(); ++i) apply_scale(call, *named[i], scales[i]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    ResizeAxis& axis = *named[i];
    axis.output = checked_size(static_cast<double>(sizes[i]));
    if (axis.input == 0 && axis.output > 0) refuse("an empty axis cannot grow to {}", axis.output);
    if (axis.input == 0) continue;
    axis.resized = static_cast<double>(axis.output);
    axis.original = static_cast<double>(axis.input);
  }
  if (!sizes.empty()) keep_aspect_ratio(call, named);
  for (ResizeAxis& axis : all) read_lengths(call, axis);
  return all;
}

}  // namespace ulpine
