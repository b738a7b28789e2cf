#pragma once

#include <functional>
#include <optional>
#include <string>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/compare/result.h"

namespace ulpine::diff {

struct MaxError {
  double amount = 0;      // of any element of an output
  bool relative = false;  // to the largest magnitude of that output
};

struct Settings {
  std::string a_name;  // for messages
  std::string b_name;
  int64_t samples = 0;            // 0 for a number that suits the model's size
  std::optional<size_t> effects;  // as WalkSettings::effects; the same by default
  bool all = false;
  std::optional<MaxError> max_error;
  std::function<void(size_t sample, size_t of)> on_sample = [](size_t, size_t) {};
};

// Does `b` compute what the case's model does? Losses are measured on the case's own samples.
// Further ones, with edge values and other scales, can only show a difference.
// Throws InputError if the interfaces cannot be paired, or the first model cannot run.
Comparison compare(Case test_case, const Subject& b, const Settings& settings, Runtime& runtime);

}  // namespace ulpine::diff
