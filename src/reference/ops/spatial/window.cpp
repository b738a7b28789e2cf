#include "reference/ops/spatial/window.h"

#include <algorithm>

#include "reference/engine/reading.h"

namespace ulpine {
namespace {

// Keeps every product of two window attributes within int64.
constexpr int64_t kLargestAttribute = (int64_t{1} << 31) - 1;

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
int64_t ceil_divide(int64_t a, int64_t b) { return -floor_divide(-a, b); }

void check_list(std::string_view name, const Shape& list, size_t size, int64_t least) {
  if (list.size() != size) refuse("{} is {}, but needs {} entries", name, describe(list), size);
  for (const int64_t entry : list) {
    if (entry < least || entry > kLargestAttribute) {
      refuse("{} is {}, but its entries must be from {} to {}", name, describe(list), least,
             kLargestAttribute);
    }
  }
}

void pad_to_same(WindowAxis& axis, int64_t output, bool extra_after) {
  axis.output = output;
  const int64_t padding =
      std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.span() - axis.input);
  axis.pad_before = extra_after ? padding / 2 : padding - padding / 2;
  axis.pad_after = padding - axis.pad_before;
}

void count_positions(WindowAxis& axis, bool round_up) {
  const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
  const int64_t room = padded - axis.span();
  axis.output = 1 + (round_up ? ceil_divide(room, axis.stride) : floor_divide(room, axis.stride));
  if (axis.output < (axis.input > 0 ? 1 : 0)) {
    refuse("a window of {} does not fit an axis of {} with its padding", axis.span(), padded);
  }
  if (round_up && axis.output > 0 && axis.source(axis.output - 1, 0) >= axis.input) --axis.output;
}

// Shape inference heeds ceil_mode under auto_pad too, unlike the text. Before opset 22 both keep a
// last window that starts past the input, which ONNX's Python reference drops.
int64_t rounded_up_size(const Call& call, const WindowAxis& axis) {
  const int64_t room = axis.input + axis.pad_before + axis.pad_after - axis.span();
  const int64_t all = 1 + ceil_divide(room, axis.stride);
  const int64_t inside = all - (axis.source(all - 1, 0) >= axis.input ? 1 : 0);
  return choose<int64_t>(call, "with ceil_mode the length is",
                         {"that of the text", "rounded up despite auto_pad",
                          "rounded up, even to a window past the input"},
                         {axis.output, inside, call.opset < 22 ? all : inside});
}

// One version of AveragePool has formulas that round down where all others round up.
int64_t automatic_size(const Call& call, int64_t usual, int64_t rounded_down) {
  const bool open = call.node.op == "AveragePool" && call.opset >= 11 && call.opset < 19 &&
                    !call.flag("ceil_mode") && rounded_down > 0;
  return open ? choose<int64_t>(call, "the length for auto_pad is rounded", {"up", "down"},
                                {usual, rounded_down})
              : usual;
}

// With a kernel smaller than the stride, the formula's padding may be negative. Backends then use
// none, or crop the start by half of it, and each rounds that half its own way.
Window read_negative_padding(const Call& call, const Window& window) {
  const auto unread = [](const WindowAxis& axis) {
    return std::max<int64_t>(0, axis.input - 1 - axis.source(axis.output - 1, axis.kernel - 1));
  };
  // Only the pools' text has that formula, and backends' Conv takes -1 for none.
  const int64_t least = call.node.op.ends_with("Pool") ? 1 : 2;
  if (std::ranges::all_of(window, [&](const WindowAxis& axis) { return unread(axis) < least; })) {
    return window;
  }
  std::vector<Window> readings{window};
  for (const int64_t rounding : {0, -1, 1}) {
    for (WindowAxis& axis : readings.emplace_back(window)) {
      axis.pad_before -= (unread(axis) + rounding) / 2;
    }
  }
  return choose(
      call, "negative padding",
      {"is none", "crops half, rounded down", "crops under half", "crops half, rounded up"},
      std::move(readings));
}

}  // namespace

TapRange WindowAxis::taps_within(int64_t position, int64_t low, int64_t high) const {
  const int64_t start = source(position, 0);
  const int64_t first = std::max<int64_t>(0, ceil_divide(low - start, dilation));
  const int64_t last = std::min(kernel, ceil_divide(high - start, dilation));
  return {first, std::max<int64_t>(0, last - first)};
}

Shape window_attribute(const Call& call, std::string_view name, size_t size, int64_t least) {
  Shape list = call.ints_attribute(name);
  if (list.empty()) list.assign(size, least);
  check_list(name, list, size, least);
  return list;
}

Window sliding_window(const Call& call, const Shape& spatial, const Shape& kernel) {
  const size_t rank = spatial.size();
  check_list("the kernel's shape", kernel, rank, 1);
  const Shape strides = window_attribute(call, "strides", rank, 1);
  const Shape dilations = window_attribute(call, "dilations", rank, 1);
  const Shape pads = window_attribute(call, "pads", 2 * rank, 0);
  const std::string auto_pad = call.string_attribute("auto_pad", "NOTSET");

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{spatial[i], 0, kernel[i], strides[i], dilations[i], 0, 0};
    if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
      const int64_t output = ceil_divide(axis.input, axis.stride);
      pad_to_same(axis, automatic_size(call, output, axis.input / axis.stride),
                  auto_pad == "SAME_UPPER");
    } else if (auto_pad == "VALID") {
      count_positions(axis, false);
      axis.output = automatic_size(call, axis.output, (axis.input - axis.span() + 1) / axis.stride);
    } else if (auto_pad == "NOTSET" || auto_pad.empty()) {
      axis.pad_before = pads[i];
      axis.pad_after = pads[rank + i];
      count_positions(axis, call.flag("ceil_mode"));
    } else {
      refuse("auto_pad is \"{}\", not NOTSET, SAME_UPPER, SAME_LOWER or VALID", auto_pad);
    }
    if (call.flag("ceil_mode") && axis.output > 0) axis.output = rounded_up_size(call, axis);
    window.push_back(axis);
  }
  return auto_pad.starts_with("SAME") ? read_negative_padding(call, window) : window;
}

Window pooling_window(const Call& call, const Value& x) {
  return sliding_window(call, spatial_extents(x), call.required<Shape>("kernel_shape"));
}

Shape spatial_extents(const Value& x) {
  if (x.rank() < 3) {
    refuse("its input has the shape {}, but needs batch, channel and spatial axes",
           describe(x.shape()));
  }
  return {x.shape().begin() + 2, x.shape().end()};
}

Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial) {
  Shape shape{batch, channels};
  shape.insert(shape.end(), spatial.begin(), spatial.end());
  return shape;
}

Shape output_extents(const Window& window) {
  Shape extents;
  for (const WindowAxis& axis : window) extents.push_back(axis.output);
  return extents;
}

Shape kernel_extents(const Window& window) {
  Shape extents;
  for (const WindowAxis& axis : window) extents.push_back(axis.kernel);
  return extents;
}

}  // namespace ulpine
