#pragma once

#include "tools/campaign/store/diagnosis.h"
#include "tools/reduce/reduce.h"

namespace ulpine {

Diagnosis diagnose(const Reduction& reduction);

}  // namespace ulpine
