#pragma once

#include <string>
#include <vector>

#include "tools/compare/compare.h"

namespace ulpine::diff {

// A model, what a converter made of it, and how the two compare.
struct ModelPair {
  SubjectPtr a;
  SubjectPtr b;  // null if the converter failed
  Comparison result;
  std::string last_output;  // of a converter that failed

  // An overflow is the model's own doing.
  bool shows_a_bug() const { return result.verdict > Verdict::overflow; }
};

// Both throw as compare() does, but give `unsupported` as a verdict.
ModelPair compare_with(const Case& test_case, SubjectPtr b, const Settings& settings,
                       Runtime& runtime);
ModelPair compare_through(const Case& test_case, const std::string& command,
                          const Settings& settings, Runtime& runtime);

// The same for two failures that probably have one cause: the operators of a difference, or the
// converter's last words without their names and numbers.
std::string symptom_of(const ModelPair& pair);

}  // namespace ulpine::diff
