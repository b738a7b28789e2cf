#pragma once

#include <vector>

#include "reference/engine/call.h"

namespace ulpine {

// A window sliding along one spatial axis.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, pad_before, pad_after;

  // Where a tap of the window at `position` reads; outside [0, input) it reads padding.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_before;
  }
};

using Window = std::vector<WindowAxis>;

// From the node's strides, dilations, pads, auto_pad and ceil_mode. `spatial` leaves out N and C.
Window sliding_window(const Call& call, const Shape& spatial, const Shape& kernel);

Shape output_extents(const Window& window);
Shape kernel_extents(const Window& window);

}  // namespace ulpine
