#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tools/reduce/reduce.h"

namespace ulpine {

// `test_case` is a mutant that fails. Gives one with as few of its mutations as `fails` allows,
// which may be none. `fails` is called from up to `concurrency` threads, which never changes the
// result.
Case fewest_mutations(const Case& test_case, int concurrency,
                      const std::function<bool(const Case&)>& fails);

struct ReduceOptions {
  int retries = 0;
  std::optional<std::string> test;  // a user's command that decides
  decltype(Examiner::before_run) before_run;
  decltype(Examiner::is_old) is_old;
  bool generated = false;  // then none of its values is the user's
};

// As reduce() or reduce_by_test(), but a mutant first loses the mutations that it does not need.
BackendTrial reduce_case(const Case& test_case, const BackendSpec& backend,
                         const ReduceOptions& options, Runtime& runtime,
                         const TakeReduction& on_better);

}  // namespace ulpine
