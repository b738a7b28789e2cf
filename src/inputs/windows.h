#pragma once

#include "frontends/onnx/schemas/shapes.h"

namespace ulpine {

// ONNX's inference passes a convolution or a pool whose window is longer than its input. This
// makes the first such node the trial's failure, unless an earlier one is.
void fail_at_short_axis(const Graph& graph, Trial& trial);

}  // namespace ulpine
