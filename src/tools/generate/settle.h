#pragma once

#include "tools/generate/draft.h"

namespace ulpine::generation {

// Drops what nothing needs, and infers every type afresh. False if the model is invalid.
bool settle(Draft& draft);

// Runs the reference on a settled model, and gives each output a shape. False if it refuses the
// model, if a value is not finite or not of its inferred shape, or if an operand is unsound.
bool runs_cleanly(Draft& draft);

}  // namespace ulpine::generation
