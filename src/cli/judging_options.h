#pragma once

#include <optional>
#include <vector>

#include "cli/verb.h"
#include "judge/case.h"

namespace ulpine {

// What is left unset keeps the default, or what a saved case says.
struct JudgingFlags {
  std::optional<BackendSpec> against;
  std::optional<double> atol;
  std::optional<double> rtol;
  std::optional<int> tolerance_level;
  std::optional<double> max_undecided;
  std::optional<Precision> precision;
  bool narrow_accumulators = false;
};

// These write to `flags`, which must outlive them.
std::vector<Option> judging_options(JudgingFlags& flags);

void apply_judging(const JudgingFlags& flags, Case& test_case);

}  // namespace ulpine
