#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backend/outcome.h"
#include "check/case.h"
#include "check/harness.h"
#include "check/result.h"

namespace ulpine {

using TakeOutcome =
    std::function<void(size_t sample, std::span<const Data> inputs, const Outcome& outcome)>;

// Runs each sample of the case on a backend, or on the reference if that is null, without judging.
// Outcomes are handed to `take` and not kept. Throws InputError as judge() does.
std::vector<BackendTrial> run_case(const Case& subject, const BackendSpec* backend, bool dump_ir,
                                   Harness& harness, const TakeOutcome& take);

}  // namespace ulpine
