#pragma once

#include <vector>

#include "api/common/model_request.h"
#include "cli/verb.h"

namespace ulpine {

// These write to `flags`, which must outlive them.
std::vector<Option> judging_options(JudgingRequest& flags);

}  // namespace ulpine
