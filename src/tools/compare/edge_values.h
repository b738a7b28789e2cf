#pragma once

#include <vector>

#include "base/random.h"
#include "inputs/inputs.h"

namespace ulpine::diff {

// Puts zeros, halves, whole numbers and the model's own small constants among the floats that were
// generated. Rewrites go wrong at such ties and bounds, which random numbers never hit.
void add_edge_values(const Model& model, const GivenInputs& given, Random& random,
                     std::vector<Data>& inputs);

}  // namespace ulpine::diff
