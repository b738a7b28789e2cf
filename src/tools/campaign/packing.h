#pragma once

#include <vector>

#include "tools/campaign/attempt.h"

namespace ulpine {

// As attempt() for each of these models, which have one backend. They are compiled as one model,
// and whichever does not pass there is run again alone.
std::vector<Attempt> attempt_packed(std::vector<FuzzTest> tests, Runtime& runtime);

}  // namespace ulpine
