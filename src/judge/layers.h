#pragma once

#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

namespace ulpine {

// Judges every value that the model's nodes compute, from the backend's own operands; or, if the
// case does not look inside, against the rounding of all that came before it. The backend runs a
// few nodes at a time, on its own earlier results, so that memory is bounded; and as each value is
// an output, it can fuse nothing.
Layers judge_layers(const Case& test_case, const Sample& sample, const BackendSpec& backend,
                    Runtime& runtime);

// The same for the values in the sample's `got`, of which `trial` is the judgement.
Layers judge_given_layers(const Case& test_case, const Sample& sample, const BackendTrial& trial,
                          Runtime& runtime);

}  // namespace ulpine
