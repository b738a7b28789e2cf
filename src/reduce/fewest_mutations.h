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

struct ReduceOptions {
  int retries = 0;
  std::optional<std::string> test;  // a user's command that decides
  decltype(Examiner::before_run) before_run;
  bool generated = false;  // then none of its values is the user's
};

// As reduce() or reduce_by_test(), but a mutant first loses the mutations that it does not need.
BackendTrial reduce_case(const Case& subject, const BackendSpec& backend,
                         const ReduceOptions& options, Harness& harness,
                         const TakeReduction& on_better);

}  // namespace ulpine
