#pragma once

#include <span>

#include "judge/case.h"
#include "judge/result.h"

namespace ulpine {

// Makes `inconclusive` what agrees with the truth only because generated inputs left nothing to
// judge: outputs of NaN, and those that are empty in every sample. `trials` are one backend's.
void doubt_vacuous_outputs(const Case& test_case, std::span<BackendTrial> trials);

}  // namespace ulpine
