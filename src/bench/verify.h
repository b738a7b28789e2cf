#pragma once

#include <span>
#include <string>

#include "bench/workload.h"
#include "check/harness.h"
#include "check/result.h"

namespace ulpine {

// Judges by IREE's rule if outputs are stored, and otherwise by the oracle. Fills in the trial's
// judgement, and what goes with it.
void verify(const Workload& workload, const DataSet& set, const VerifyParams& params,
            std::span<const Data> got, Harness& harness, BackendTrial& trial);

// Whether the reference, too, misses the outputs that are stored for the set.
bool reference_misses_stored(const Workload& workload, const DataSet& set,
                             const VerifyParams& params, Harness& harness);

// How inputs that are all zero would let a wrong program pass, as a sentence. Empty if no way is
// seen.
std::string vacuity(const Workload& workload, std::span<const Data> outputs);

}  // namespace ulpine
