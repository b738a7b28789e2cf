#pragma once

#include <span>
#include <string>

#include "backend/outcome.h"
#include "backend/worker_limits.h"
#include "graph/graph.h"

namespace ulpine {

// Calls PROGRAM MODEL INPUT_DIR OUTPUT_DIR, and reads what it leaves.
Outcome run_command(const std::string& program, const Model& model, std::span<const Data> inputs,
                    const WorkerLimits& limits);

}  // namespace ulpine
