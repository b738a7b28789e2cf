#pragma once

#include <array>

#include "reference/interpreter.h"

namespace ulpine {

struct Stage {
  int shadows;
  double limit;  // in sigmas
  Rounding rounding = Rounding::everywhere;
  bool steps_flip = true;
};

// A result that is within the limit at any stage is right. Only the last stage raises an alarm:
// sigma from fewer shadows is itself too noisy for that.
enum StageName : uint8_t { kLastOperatorOnly, kSameSteps, kFewShadows, kMoreShadows, kLastStage };
constexpr std::array<Stage, kLastStage + 1> kStages = {{
    {.shadows = 4, .limit = 8, .rounding = Rounding::at_outputs},
    {.shadows = 16, .limit = 8, .steps_flip = false},
    {.shadows = 4, .limit = 8},
    {.shadows = 16, .limit = 8},
    {.shadows = 64, .limit = 10},
}};

// An operator holds about this many tensors of its operands' size while it works.
constexpr int kWorkingCopies = 2;

// kLastOperatorOnly has the narrowest band there can be. That is worth trying
// where shadows are costly and the outputs are long sums, whose rounding outweighs all before it.
size_t first_stage(const Model& model);

}  // namespace ulpine
