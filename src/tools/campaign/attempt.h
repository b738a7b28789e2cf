#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "judge/result.h"
#include "tools/campaign/making/test_maker.h"
#include "tools/converters/model_pair.h"

namespace ulpine {

// Of a test that the baseline runs, and the backend calls unsupported.
inline constexpr std::string_view kLostOutcome = "lost";

// One run of a test, before anything is made of a failure.
struct Attempt {
  FuzzTest test;              // its record has the outcome
  BackendTrial trial;         // of the gravest sample
  std::vector<Data> outputs;  // of the first sample
  std::vector<uint64_t> features;
  std::vector<PartCoverage> coverage;
  double backend_seconds = 0;
  std::optional<diff::ModelPair> pair;  // if a converter failed the test

  // An overflow is the model's fault.
  bool failed() const {
    return trial.verdict() > Verdict::overflow &&
           (!trial.baseline || trial.change == Change::regression);
  }
};

// From any thread. A model that the reference refuses has the outcome "invalid". A program is
// not kept.
Attempt attempt(FuzzTest test, Runtime& runtime);

// The same if the backend has given outputs for each sample already.
Attempt attempt_observed(FuzzTest test, std::vector<Observation> observations, Runtime& runtime);

}  // namespace ulpine
