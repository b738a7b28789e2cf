#pragma once

#include <filesystem>

#include "backend/observation.h"
#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

// The compiler's own IR, for a finding's folder.
namespace ulpine {

bool fits_text(const Model& model);

// Runs the case once more, with its IR as text. Nothing for a hang, which would only be waited for
// again, or for a crash, which leaves none.
Observation run_for_the_record(const Case& test_case, const BackendTrial& failure,
                               const std::filesystem::path& scratch, Runtime& runtime);

void write_debug_info(const std::filesystem::path& folder, const Observation& observation,
                      const BackendTrial& failure);

}  // namespace ulpine
