#pragma once

#include <vector>

#include "artifacts/repro/draw.h"
#include "artifacts/repro/unit_test.h"

namespace ulpine::repro {

struct Synthetic {
  SplitModel split;
  std::vector<Drawn> drawn;
};

// Replaces the inputs and constants with tensors drawn from their statistics. It keeps constant
// scalars, and the small operands that decide structure. Inputs must be tensors.
// Throws Unsupported for a node that may hold weights in its attributes.
Synthetic synthesise(const SplitModel& split, uint64_t seed, const Fallback& fallback);

}  // namespace ulpine::repro
