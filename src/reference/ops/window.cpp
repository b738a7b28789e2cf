#include "reference/ops/window.h"

#include <algorithm>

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

void pad_to_same(WindowAxis& axis, bool extra_after) {
  axis.output = ceil_divide(axis.input, axis.stride);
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

Window sliding_window(Call& call, const Shape& spatial, const Shape& kernel) {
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
      pad_to_same(axis, auto_pad == "SAME_UPPER");
      // Where the formula's padding is negative, some backends use none and some crop both ends.
      const int64_t unread = axis.input - 1 - axis.source(axis.output - 1, axis.kernel - 1);
      if (unread >= 2) call.path_uncertain = true;
    } else if (auto_pad == "VALID") {
      count_positions(axis, false);
    } else if (auto_pad == "NOTSET" || auto_pad.empty()) {
      axis.pad_before = pads[i];
      axis.pad_after = pads[rank + i];
      count_positions(axis, call.flag("ceil_mode"));
    } else {
      refuse("auto_pad is \"{}\", not NOTSET, SAME_UPPER, SAME_LOWER or VALID", auto_pad);
    }
    window.push_back(axis);
  }
  return window;
}

Window pooling_window(Call& call, const Value& x) {
  Window window = sliding_window(call, spatial_extents(x), call.required<Shape>("kernel_shape"));
  // ONNX's shape inference keeps a last window that the text drops: under VALID, and before
  // opset 22 one that starts past the input. Backends follow either.
  const std::string auto_pad = call.string_attribute("auto_pad", "NOTSET");
  if (call.flag("ceil_mode") && !auto_pad.starts_with("SAME")) {
    for (const WindowAxis& axis : window) {
      const int64_t last = axis.source(axis.output - 1, axis.kernel - 1);
      const bool one_dropped = last + 1 < axis.input + axis.pad_after;
      if (one_dropped && (call.opset < 22 || axis.source(axis.output, 0) < axis.input)) {
        call.path_uncertain = true;
      }
    }
  }
  return window;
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
