#pragma once

#include <span>
#include <string>

#include "backend/observation.h"
#include "ir/subject.h"
#include "process/worker_limits.h"

namespace ulpine {

struct CommandObservation : Observation {
  size_t peak_memory = 0;  // 0 if the program ended before it was first measured
};

// Calls PROGRAM MODEL INPUT_DIR OUTPUT_DIR, and reads what it leaves. With `timed_runs`, it is
// asked to time itself; there are no timings if it does not.
CommandObservation run_command(const std::string& program, const Subject& subject,
                               std::span<const Data> inputs, const WorkerLimits& limits,
                               int timed_runs = 0);

}  // namespace ulpine
