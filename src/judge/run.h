#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backend/observation.h"
#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

namespace ulpine {

using TakeObservation = std::function<void(size_t sample, std::span<const Data> inputs,
                                           const Observation& observation)>;

// Runs each sample of the case on a backend, or on the reference if that is null, without judging.
// Outcomes are handed to `take` and not kept. Throws InputError as judge() does.
std::vector<BackendTrial> run_case(const Case& test_case, const BackendSpec* backend, bool dump_ir,
                                   Runtime& runtime, const TakeObservation& take);

}  // namespace ulpine
