#pragma once

#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

namespace ulpine {

// Judges every value that the model's nodes compute, each against the rounding of all that came
// before it. The backend runs a few nodes at a time, on its own earlier results, so that memory is
// bounded; and as each value is an output, it can fuse nothing.
Layers judge_layers(const Case& test_case, const Sample& sample, const BackendSpec& backend,
                    Runtime& runtime);

}  // namespace ulpine
