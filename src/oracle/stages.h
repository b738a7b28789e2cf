#pragma once

#include <array>

#include "reference/interpreter.h"

namespace ulpine {

// How much of Rule::sum_bias a stage pays for.
enum class Bias : uint8_t { none, sampled, all };

struct Stage {
  int shadows;
  double limit;  // in sigmas
  Rounding rounding = Rounding::everywhere;
  bool steps_flip = true;
  Bias bias = Bias::none;

  // Its sigmas are rough, and its run tells what shadows cost in this model.
  constexpr bool has_few_shadows() const {
    return shadows <= 4 && rounding == Rounding::everywhere;
  }
};

// A result that is within the limit at any stage is right. The last stage raises an alarm beyond
// its limit, and others only far beyond theirs: sigma from few shadows is itself noisy.
enum StageName : uint8_t {
  kLastOperatorOnly,
  kSameSteps,
  kFewShadows,
  kMoreShadows,
  kLastStage,
  kPooledShadow,
  kSampledBias,
};
constexpr std::array<Stage, kSampledBias + 1> kStages = {{
    {.shadows = 4, .limit = 8, .rounding = Rounding::at_outputs},
    {.shadows = 16, .limit = 8, .steps_flip = false},
    {.shadows = 4, .limit = 8},
    {.shadows = 16, .limit = 8},
    {.shadows = 64, .limit = 10, .bias = Bias::all},
    {.shadows = 1, .limit = 8, .rounding = Rounding::pooled},
    {.shadows = 4, .limit = 8, .bias = Bias::sampled},
}};

// An operator holds about this many tensors of its operands' size while it works.
constexpr int kWorkingCopies = 2;

// Where shadows are costly and the outputs are long sums, a cheaper stage than kFewShadows comes
// first. In a classifier the rounding of the last sum outweighs all before it, so that is
// kLastOperatorOnly. After attention it does not, and a float32 model gets kPooledShadow.
size_t first_stage(const Model& model);

}  // namespace ulpine
