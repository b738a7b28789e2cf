#pragma once

#include "check/case.h"
#include "check/harness.h"
#include "check/result.h"

namespace ulpine {

// Judges every value that the model's nodes compute, each against the rounding of all that came
// before it. The backend runs a few nodes at a time, on its own earlier results, so that memory is
// bounded; and as each value is an output, it can fuse nothing.
Layers judge_layers(const Case& subject, const Sample& sample, const BackendSpec& backend,
                    Harness& harness);

}  // namespace ulpine
