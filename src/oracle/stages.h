#pragma once

#include <array>

namespace ulpine {

struct Stage {
  int shadows;
  double limit;  // in sigmas
};

// A result that is within the limit at any stage is right. Only the last stage raises an alarm:
// sigma from fewer shadows is itself too noisy for that.
constexpr std::array<Stage, 3> kStages = {{{4, 8}, {16, 8}, {64, 10}}};

// An operator holds about this many tensors of its operands' size while it works.
constexpr int kWorkingCopies = 2;

}  // namespace ulpine
