#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/drift/training.h"

// Whether a change costs more loss than another seed would.
namespace ulpine {

enum class Harm : uint8_t { harmless, undecided, harmful };

std::string_view name_of(Harm harm);

// Changes are from the baseline of the same seed.
struct TrainingEffect {
  std::string part;  // empty for all together
  Harm harm = Harm::undecided;
  double change = 0;  // the median
  double low = 0;     // each bounds that at 95%
  double high = 0;
};

struct TrainingEffects {
  int64_t seeds = 0;  // that float32 survived
  double loss = 0;    // the baseline's mean
  double spread = 0;  // its standard deviation, or 1% of it if that is more
  TrainingEffect whole;
  std::vector<TrainingEffect> parts;  // the most harmful first
};

// Nothing if there are too few seeds.
std::optional<TrainingEffects> effects_of(std::span<const SeedLosses> seeds);

}  // namespace ulpine
