#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tools/bisect/culprit.h"
#include "tools/bisect/examiner.h"

namespace ulpine {

// The smallest failing case so far, and what is known of it.
struct Reduction {
  Case test_case;        // has one sample and one backend
  BackendTrial failure;  // with a user's test it may be no finding
  std::optional<Culprit> culprit;
  Passes original_passes;       // those that cure the original, where it takes more
  std::optional<Node> suspect;  // as it is in the original
  size_t original_nodes = 0;
  bool more_faults = false;  // the original fails without this fault too
  std::string test;          // the user's command that decided, if any
  Repeats repeats;
  bool finished = false;
  // If the original is a mutant: the mutations that it needs to fail, out of how many.
  std::shared_ptr<const Lineage> lineage;
  size_t original_mutations = 0;
};

class OwnValues;  // in reduce/own_values.h

using TakeReduction = std::function<void(const Reduction&)>;

// Calls `on_better` from one thread at a time, first with the whole model and last with the
// finished result, or never if the case does not fail. Gives the whole model's gravest trial.
// In the end, as many of `own` are replaced as the failure allows.
BackendTrial reduce(Examiner& examiner, OwnValues& own, const TakeReduction& on_better);

// The same, but the case fails for as long as a shell command exits with 0.
BackendTrial reduce_by_test(Examiner& examiner, OwnValues& own, const std::string& command,
                            double timeout_seconds, const TakeReduction& on_better);

}  // namespace ulpine
