#include "tools/campaign/attempt.h"

#include <algorithm>
#include "base/error.h"
#include "judge/baseline.h"
#include "judge/judge.h"
#include "tools/campaign/feedback.h"

namespace ulpine {

namespace {

std::string outcome_of(const BackendTrial& trial) {
  if (trial.change == Change::flaky) return "unconfirmed";
  if (trial.change == Change::regression && trial.verdict() == Verdict::unsupported)
    return std::string(kLostOutcome);
  const bool by_change = trial.change == Change::fixed ||
                         (trial.change == Change::old && trial.verdict() > Verdict::overflow);
  return std::string(by_change ? name_of(trial.change) : name_of(trial.verdict()));
}

}  // namespace

Attempt attempt(FuzzTest test, Runtime& runtime) {
  Attempt result{std::move(test)};
  if (!result.test.record.outcome.empty()) return result;
  // A program holds its tracer, which the next test needs.
  Case test_case = result.test.record.is_program() ? std::exchange(result.test.test_case, {})
                                                   : result.test.test_case;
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
    if (result.test.baseline) hold_to_baseline(test_case, *result.test.baseline, trials, runtime);
    result.trial = most_telling(trials);
    result.test.record.outcome = outcome_of(result.trial);
  } catch (const InputError& error) {
    result.trial = {.message = error.what()};
    result.test.record.outcome = "invalid";
  }
  return result;
}

}  // namespace ulpine
