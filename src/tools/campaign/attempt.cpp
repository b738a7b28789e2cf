#include "tools/campaign/attempt.h"

#include <algorithm>
#include "base/error.h"
#include "judge/baseline.h"
#include "judge/judge.h"
#include "judge/trial.h"
#include "tools/campaign/feedback.h"
#include "tools/campaign/making/configuration.h"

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

// Without `observed`, the backend is run.
Attempt judged(FuzzTest test, std::optional<std::vector<Observation>> observed, Runtime& runtime) {
  Attempt result{std::move(test)};
  if (!result.test.record.outcome.empty()) return result;
  // A program holds its tracer, which the next test needs.
  Case test_case = result.test.record.is_program() ? std::exchange(result.test.test_case, {})
                                                   : result.test.test_case;
  // Further compilations and runs of one test would find less than further tests do.
  test_case.judging.runs_twice = false;
  if (test_case.judging.inside == LookInside::automatic)
    test_case.judging.inside = LookInside::never;
  // Those are other workers than a reduction's, so each hit belongs to a test.
  const bool covers = result.test.wants_coverage;
  if (covers) test_case.backends = {with_coverage(test_case.backends.front())};
  const auto note = [&](size_t sample, const Observation& seen) {
    result.backend_seconds += seen.compile_seconds + seen.run_seconds;
    std::ranges::move(coverage_in(seen.ir), std::back_inserter(result.coverage));
    if (sample != 0 || seen.verdict != Verdict::ok) return;
    if (!covers) result.features = features_of(test_case.subject->model(), seen.ir);
    result.outputs = seen.outputs;
  };
  const JudgeOptions options{.on_observation = note,
                             .dump_ir = result.test.wants_ir || covers,
                             .stops_without_outputs = true};
  try {
    std::vector<BackendTrial> trials;
    if (observed) {
      const BackendTrial blank = blank_trial(test_case.backends.front(), runtime.pool());
      test_case.backends.clear();
      trials = judge_recorded(test_case, blank, std::move(*observed), runtime, options).trials;
    } else {
      trials = judge(test_case, runtime, options).trials;
    }
    // The backend that it is held against is not under test.
    const std::string tested = trials.front().backend;
    std::erase_if(trials, [&](const BackendTrial& trial) { return trial.backend != tested; });
    if (result.test.baseline) hold_to_baseline(test_case, *result.test.baseline, trials, runtime);
    result.trial = most_telling(trials);
    if (covers) result.trial.backend = result.test.record.backend;
    result.test.record.outcome = outcome_of(result.trial);
  } catch (const InputError& error) {
    result.trial = {.message = error.what()};
    result.test.record.outcome = "invalid";
  }
  return result;
}

}  // namespace

Attempt attempt(FuzzTest test, Runtime& runtime) {
  Attempt first = judged(std::move(test), {}, runtime);
  if (!first.failed() || first.test.record.is_program() ||
      first.test.base.options.contains(kCodegenKey)) {
    return first;
  }
  // Quick code checks less, so what users would see as an error may have been a crash.
  FuzzTest usual = first.test;
  if (usual.test_case.backends.front().options.erase(kCodegenKey) == 0) return first;
  usual.record.backend = to_string(usual.test_case.backends.front());
  usual.record.outcome.clear();
  usual.wants_coverage = false;
  Attempt second = judged(std::move(usual), {}, runtime);
  first.backend_seconds = second.backend_seconds += first.backend_seconds;
  second.coverage = first.coverage;
  return second.failed() ? second : first;
}

Attempt attempt_observed(FuzzTest test, std::vector<Observation> observations, Runtime& runtime) {
  return judged(std::move(test), std::move(observations), runtime);
}

}  // namespace ulpine
