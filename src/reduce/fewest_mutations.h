#pragma once

#include <functional>
#include <optional>
#include <string>

#include "reduce/reduce.h"

namespace ulpine {

// `subject` is a mutant that fails. Gives one with as few of its mutations as `fails` allows, which
// may be none. `fails` is called from up to `lanes` threads, which never changes the result.
Case fewest_mutations(const Case& subject, int lanes,
                      const std::function<bool(const Case&)>& fails);

// The first step of reducing a mutant, which `examiner` holds. It must fail as it did or, with a
// user's `test`, by that. `on_better` is as for reduce(), but is never told that the work is
// finished. Nothing if the mutant does not fail.
std::optional<Case> drop_mutations(const Case& mutant, Examiner& examiner,
                                   const std::optional<std::string>& test, double timeout_seconds,
                                   const TakeReduction& on_better);

}  // namespace ulpine
