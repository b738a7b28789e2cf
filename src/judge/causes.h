#pragma once

#include "backend/spec.h"
#include "ir/graph.h"
#include "judge/assessment.h"

namespace ulpine {

// Tries the result against what backends are known to do. A `wrong` may get its cause, and an `ok`
// notes on what --strict would refuse. The verdict stays. Not for a fixed tolerance.
void name_causes(const Model& model, const BackendSpec* backend, Assessment& assessment);

}  // namespace ulpine
