#pragma once

#include <string>

#include "backend/pool.h"
#include "judge/assessment.h"

namespace ulpine {

// The cause of a `wrong`, if it goes away once a setting is off by which the backend trades
// accuracy. Empty otherwise. It runs the backend again for each that could matter.
std::string setting_to_blame(const Subject& subject, const BackendSpec& backend,
                             const Assessment& wrong, WorkerPool& pool);

}  // namespace ulpine
