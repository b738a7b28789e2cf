#include "campaign/attempt.h"

#include "backend/runner.h"
#include "base/error.h"
#include "campaign/feedback.h"
#include "check/judge.h"
#include "check/trial.h"

namespace ulpine {
namespace {

// Judging what the backend gave, rather than the backend, leaves its IR and its times to us.
std::optional<Outcome> collect_outputs(Attempt& result, Case& judged, Harness& harness) {
  const Case& subject = result.test.subject;
  Runner runner(harness.pool(), subject.backends.front(), *subject.model,
                {.dump_ir = result.test.wants_ir});
  for (Sample& sample : judged.samples) {
    Outcome outcome = runner.run(inputs_of(subject, sample));
    result.backend_seconds += outcome.compile_seconds + outcome.run_seconds;
    result.trial.sample = sample.number;
    if (outcome.verdict != Verdict::ok) return outcome;
    if (&sample == judged.samples.data()) {
      result.features = features_of(*subject.model, outcome.ir);
      result.outputs = outcome.outputs;
    }
    sample.got = std::move(outcome.outputs);
  }
  return {};
}

}  // namespace

Attempt attempt(FuzzTest test, Harness& harness) {
  Attempt result{std::move(test)};
  Case judged = result.test.subject;
  judged.backends.clear();
  const std::optional<Outcome> failure = collect_outputs(result, judged, harness);
  try {
    if (failure) {
      for (const Sample& sample : judged.samples) {
        require_valid(*judged.model, inputs_of(judged, sample), harness);
      }
      record_failure(result.trial, *failure);
    } else {
      result.trial = judge_gravest(judged, harness);
    }
    result.test.record.outcome = name_of(result.trial.verdict());
  } catch (const InputError& error) {
    result.trial = {.message = error.what()};
    result.test.record.outcome = "invalid";
  }
  return result;
}

}  // namespace ulpine
