#include "check/run.h"

#include "backend/runner.h"
#include "base/error.h"
#include "check/blame.h"
#include "check/fallback.h"
#include "check/trial.h"
#include "graph/dimension_clashes.h"
#include "reference/reference.h"

namespace ulpine {
namespace {

Outcome run_on_reference(const Model& model, std::span<const Data> inputs, Harness& harness,
                         BackendTrial& trial) {
  const auto memory = harness.reserve(estimate_plain_memory(model, inputs));
  try {
    ReferenceResult result = run_reference(model, inputs, runtime_fallback(harness.pool()));
    trial.judgement.trusted_nodes = std::move(result.trusted_nodes);
    return {.outputs = std::move(result.outputs)};
  } catch (const Unsupported& lack) {
    record_our_lack(trial, lack.what());
    return {.verdict = Verdict::unsupported};
  }
}

}  // namespace

std::vector<BackendTrial> run_case(const Case& subject, const BackendSpec* backend, bool dump_ir,
                                   Harness& harness, const TakeOutcome& take) {
  const Model& model = *subject.model;
  BackendTrial blank{.backend = std::string(kReference)};
  std::optional<Runner> runner;
  if (backend != nullptr) {
    blank = blank_trial(*backend, harness.pool());
    runner.emplace(harness.pool(), *backend, model, RunOptions{.dump_ir = dump_ir});
  }
  std::vector<BackendTrial> trials(subject.samples.size(), blank);
  for (size_t i = 0; i < trials.size(); ++i) {
    trials[i].sample = subject.samples[i].number;
    const std::vector<Data> inputs = inputs_of(subject, subject.samples[i]);
    Outcome outcome;
    try {
      outcome = runner ? runner->run(inputs) : run_on_reference(model, inputs, harness, trials[i]);
      if (runner && outcome.verdict != Verdict::ok) {
        require_valid(model, inputs, harness);
        if (is_finding(outcome.verdict)) excuse_dimension_names(model, inputs, *backend, harness);
        record_failure(trials[i], outcome);
      }
      warn_of_clashes(model, inputs, outcome.outputs);
    } catch (const InputError& error) {
      throw about_sample(error, subject, subject.samples[i]);
    }
    take(i, inputs, outcome);
  }
  return trials;
}

}  // namespace ulpine
