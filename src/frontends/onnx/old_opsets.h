#pragma once

#include "ir/graph.h"

namespace ulpine {

// Rewrites a valid model of an opset below kOldestOpset in that one. A node that is added has the
// index of the one that it serves. Throws Unsupported for a node that has no such form.
void convert_old_opset(Model& model);

}  // namespace ulpine
