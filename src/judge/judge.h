#pragma once

#include <functional>

#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

namespace ulpine {

struct JudgeOptions {
  std::function<void(size_t)> on_sample;  // is called with the index of each before it is begun
  std::function<void(size_t sample, const Observation&)> on_observation;
  bool dump_ir = false;
  // For a result that the user will read: its first wrong node, its cause, and notes.
  bool explains = false;
  const BackendSpec* observed_on = nullptr;  // for judge_observed(), so that it can look inside
  bool stops_without_outputs = false;  // no further sample is tried once a backend has given none
  // Each backend's gravest trial keeps its Assessment, and so its tensors.
  bool keeps_assessments = false;
};

// For each sample: standard_for(), then observe() and assess() for each backend. Each backend
// compiles once. Throws InputError if the model is invalid for its inputs, whatever a backend made
// of them.
Result judge(const Case& test_case, Runtime& runtime, const JudgeOptions& options = {});

// The first of judge()'s trials with the gravest verdict.
BackendTrial judge_gravest(const Case& test_case, Runtime& runtime,
                           const JudgeOptions& options = {.keeps_assessments = true});

// The same for what has been observed already. The case's own samples and backends are not used.
BackendTrial judge_observed(const Case& test_case, const Sample& sample, Observation observation,
                            Runtime& runtime, const JudgeOptions& options = {});

// The same for each sample of a case without backends. The trials are named as `blank` is.
Result judge_recorded(const Case& test_case, const BackendTrial& blank,
                      std::vector<Observation> observations, Runtime& runtime,
                      const JudgeOptions& options);

// The trial's own or, if it kept none, that of a new run. `trial` is one of the case's.
std::shared_ptr<const Assessment> assessment_of(const Case& test_case, const BackendTrial& trial,
                                                Runtime& runtime);

// The result for a valid model that ulpine cannot even load.
Result unsupported_result(std::span<const BackendSpec> backends, std::string_view lacked,
                          Runtime& runtime);

// The case for one backend alone, as BackendTrial::backend names it.
Case on_backend(Case test_case, std::string_view backend);

// The part of the case that shows the findings of one backend.
Case failing_part(const Case& test_case, const Result& result, std::string_view backend,
                  Runtime& runtime);

}  // namespace ulpine
