#pragma once

#include <vector>

#include "ir/graph.h"

namespace ulpine {

// The types of the main graph's inner values that its file declared and inference cannot find.
// Optimisers act on them, so a copy of the model needs them to be compiled in the same way.
std::vector<ValueInfo> annotations_of(const Model& model);

}  // namespace ulpine
