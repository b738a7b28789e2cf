#pragma once

#include <array>

#include "oracle/judgement.h"
#include "reference/interpreter.h"

namespace ulpine {

struct Stage {
  int shadows;
  double limit;  // in sigmas
  Rounding rounding = Rounding::everywhere;
  bool steps_flip = true;
};

// A result that is within the limit at any stage is right. Only the last stage raises an alarm,
// unless is_beyond_all_stages(): sigma from fewer shadows is itself too noisy for that.
enum StageName : uint8_t { kLastOperatorOnly, kSameSteps, kFewShadows, kMoreShadows, kLastStage };
constexpr std::array<Stage, kLastStage + 1> kStages = {{
    {.shadows = 4, .limit = 8, .rounding = Rounding::at_outputs},
    {.shadows = 16, .limit = 8, .steps_flip = false},
    {.shadows = 4, .limit = 8},
    {.shadows = 16, .limit = 8},
    {.shadows = 64, .limit = 10},
}};

// Whether an output is so far out, in most of its elements, that no later stage could pass it.
bool is_beyond_all_stages(const Judgement& judgement);

// An operator holds about this many tensors of its operands' size while it works.
constexpr int kWorkingCopies = 2;

// kLastOperatorOnly has the narrowest band there can be. That is worth trying
// where shadows are costly and the outputs are long sums, whose rounding outweighs all before it.
size_t first_stage(const Model& model);

}  // namespace ulpine
