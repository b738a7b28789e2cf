// Rule::sum_bias across operators. Real rounding is no fresh draw: a loop that meets the same
// values makes the same error each time, and a step that is too small is lost each time. So some
// shadows round, each to a grid of its own, instead of taking noise.
#pragma once

#include <cstdint>

#include "reference/simd/block.h"

namespace ulpine {

// Every fourth shadow, but not the two that take the ends of every step (Rule::steps).
inline bool rounds_to_grid(int lane) { return lane % 4 == 3; }

// A power of two. Stretched, it is the step of a grid whose rounding errs by about `sigma`.
Block grid_step(const Block& sigma);
// Between 1 and 2.
double grid_stretch(uint64_t key);
// The nearest multiple of `step`, but no further off than an error of `sigma` can reach.
Block on_grid(const Block& x, const Block& step, const Block& sigma);

}  // namespace ulpine
