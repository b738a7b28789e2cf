#pragma once

#include <cstdint>

namespace ulpine {

// A block's worth of standard normal numbers, a function of `key` alone.
// They are a stretch of one fixed table, taken with either sign so that no two stretches are
// correlated. That makes noise cost one multiplication for each element.
const float* normal_draws(uint64_t key);

}  // namespace ulpine
