#include "tools/campaign/attempt.h"

#include <algorithm>
#include "base/error.h"
#include "judge/judge.h"
#include "tools/campaign/feedback.h"

namespace ulpine {

Attempt attempt(FuzzTest test, Runtime& runtime) {
  Attempt result{std::move(test)};
  Case test_case = result.test.test_case;
  // Further compilations and runs of one test would find less than further tests do.
  test_case.judging.runs_twice = false;
  if (test_case.judging.inside == LookInside::automatic)
    test_case.judging.inside = LookInside::never;
  const auto note = [&](size_t sample, const Observation& seen) {
    result.backend_seconds += seen.compile_seconds + seen.run_seconds;
    if (sample != 0 || seen.verdict != Verdict::ok) return;
    result.features = features_of(test_case.subject->model(), seen.ir);
    result.outputs = seen.outputs;
  };
  try {
    std::vector<BackendTrial> trials = judge(test_case, runtime,
                                             {.on_observation = note,
                                              .dump_ir = result.test.wants_ir,
                                              .stops_without_outputs = true})
                                           .trials;
    // The backend that it is held against is not under test.
    const std::string tested = trials.front().backend;
    std::erase_if(trials, [&](const BackendTrial& trial) { return trial.backend != tested; });
    result.trial = std::ranges::max(trials, {}, &BackendTrial::verdict);
    result.test.record.outcome = name_of(result.trial.verdict());
  } catch (const InputError& error) {
    result.trial = {.message = error.what()};
    result.test.record.outcome = "invalid";
  }
  return result;
}

}  // namespace ulpine
