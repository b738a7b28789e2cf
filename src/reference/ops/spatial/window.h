#pragma once

#include <vector>

#include "reference/engine/call.h"

namespace ulpine {

struct TapRange {
  int64_t first, count;
};

// A window sliding along one spatial axis.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, pad_before, pad_after;

  // Where a tap of the window at `position` reads; outside [0, input) it reads padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_before;
  }
  bool operator==(const WindowAxis&) const = default;
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  // The taps of the window at `position` whose source is in [low, high).
  TapRange taps_within(int64_t position, int64_t low, int64_t high) const;
};

using Window = std::vector<WindowAxis>;

// From the node's strides, dilations, pads, auto_pad and ceil_mode. `spatial` leaves out N and C.
Window sliding_window(const Call& call, const Shape& spatial, const Shape& kernel);
// The same from kernel_shape too.
Window pooling_window(const Call& call, const Value& x);
// A list of `size` entries, none below `least`, which is also their default.
Shape window_attribute(const Call& call, std::string_view name, size_t size, int64_t least);

// The axes after N and C. Refuses a tensor that has none.
Shape spatial_extents(const Value& x);
Shape image_shape(int64_t batch, int64_t channels, const Shape& spatial);
Shape output_extents(const Window& window);
Shape kernel_extents(const Window& window);

}  // namespace ulpine
