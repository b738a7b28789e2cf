#pragma once

#include "ir/graph.h"

namespace ulpine {

// The model with each call of one of its own functions replaced by the body, and with no
// functions. The new values are named after the call's output, so parts of one model agree.
Model without_functions(Model model);

}  // namespace ulpine
