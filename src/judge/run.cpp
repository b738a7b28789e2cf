#include "judge/run.h"

#include "backend/runner.h"
#include "base/error.h"
#include "inputs/dimension_clashes.h"
#include "judge/blame.h"
#include "judge/fallback.h"
#include "judge/trial.h"
#include "oracle/oracle.h"
#include "reference/reference.h"

namespace ulpine {
namespace {

Observation run_on_reference(const Model& model, std::span<const Data> inputs, Runtime& runtime,
                             BackendTrial& trial) {
  const auto memory = runtime.reserve(estimate_plain_memory(model, inputs));
  try {
    ReferenceResult result = run_reference(model, inputs, runtime_fallback(runtime.pool()));
    trial.judgement.trusted_nodes = std::move(result.trusted_nodes);
    return {.outputs = std::move(result.outputs)};
  } catch (const Unsupported& lack) {
    record_our_lack(trial, lack.what());
    return {.verdict = Verdict::unsupported};
  }
}

}  // namespace

std::vector<BackendTrial> run_case(const Case& test_case, const BackendSpec* backend, bool dump_ir,
                                   Runtime& runtime, const TakeObservation& take) {
  const Model& model = test_case.subject->model();
  BackendTrial blank{.backend = std::string(kReference)};
  std::optional<Runner> runner;
  if (backend != nullptr) {
    blank = blank_trial(*backend, runtime.pool());
    runner.emplace(runtime.pool(), *backend, *test_case.subject, RunOptions{.dump_ir = dump_ir});
  }
  std::vector<BackendTrial> trials(test_case.samples.size(), blank);
  for (size_t i = 0; i < trials.size(); ++i) {
    trials[i].sample = test_case.samples[i].number;
    const std::vector<Data> inputs = inputs_of(test_case, test_case.samples[i]);
    Observation observation;
    try {
      observation = runner ? runner->run_after(test_case.samples[i].earlier, inputs)
                           : run_on_reference(model, inputs, runtime, trials[i]);
      if (runner && observation.verdict != Verdict::ok) {
        require_valid(model, inputs, runtime);
        if (is_finding(observation.verdict))
          excuse_dimension_names(*test_case.subject, inputs, *backend, runtime);
        record_failure(trials[i], observation);
      }
      warn_of_clashes(model, inputs, observation.outputs);
    } catch (const InputError& error) {
      throw about_sample(error, test_case, test_case.samples[i]);
    }
    take(i, inputs, observation);
  }
  return trials;
}

}  // namespace ulpine
