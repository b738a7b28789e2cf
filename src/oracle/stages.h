#pragma once

#include <array>

#include "reference/interpreter.h"

namespace ulpine {

struct Stage {
  int shadows;
  Rounding rounding;
  double limit;  // in sigmas
};

// A result that is within the limit at any stage is right. Only the last stage raises an alarm:
// sigma from fewer shadows is itself too noisy for that.
constexpr std::array<Stage, 4> kStages = {{{4, Rounding::at_outputs, 8},
                                           {4, Rounding::everywhere, 8},
                                           {16, Rounding::everywhere, 8},
                                           {64, Rounding::everywhere, 10}}};
constexpr size_t kGlance = 0;
constexpr size_t kFewShadows = 1;
constexpr size_t kLastStage = kStages.size() - 1;

// An operator holds about this many tensors of its operands' size while it works.
constexpr int kWorkingCopies = 2;

// A glance has the narrowest band there can be: the last operator's own. That is worth trying
// where shadows are costly and the outputs are long sums, whose rounding outweighs all before it.
size_t first_stage(const Model& model);

}  // namespace ulpine
