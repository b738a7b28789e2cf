#pragma once

#include <span>
#include <string>

#include "judge/result.h"
#include "judge/runtime.h"
#include "tools/bench/workload.h"

namespace ulpine {

// Judges by IREE's rule if outputs are stored, and otherwise by the oracle. Fills in the trial's
// judgement, and what goes with it.
void verify(const Workload& workload, const DataSet& set, const VerifyParams& params,
            const BackendSpec& backend, std::span<const Data> got, Runtime& runtime,
            BackendTrial& trial);

// Whether the reference, too, misses the outputs that are stored for the set.
bool reference_misses_stored(const Workload& workload, const DataSet& set,
                             const VerifyParams& params, Runtime& runtime);

// How inputs that are all zero would let a wrong program pass, as a sentence. Empty if no way is
// seen.
std::string vacuity(const Workload& workload, std::span<const Data> outputs);

}  // namespace ulpine
