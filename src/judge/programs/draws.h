#pragma once

#include <memory>
#include <optional>

#include "judge/assessment.h"
#include "judge/case.h"
#include "judge/runtime.h"

namespace ulpine {

// Whether the case is a program with random numbers that a backend can be asked to show.
bool can_show_draws(const Case& test_case);

// As assess(), with the numbers that the backend drew in place of random ones. That takes one pass
// of the reference. Nothing if it does not show them, or for a finding, which is proved from
// inside.
std::optional<Assessment> assess_as_drawn(const Case& test_case, const Sample& sample,
                                          std::shared_ptr<Standard> standard,
                                          const BackendSpec& backend, const Observation& plain,
                                          Runtime& runtime);

}  // namespace ulpine
