#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "judge/result.h"
#include "tools/bench/latency.h"

namespace ulpine {

struct Metrics {
  Latency latency;
  int64_t runs = 0;
  std::string clock;  // as TimedRuns::clock
  double compile_seconds = 0;
  double first_run_seconds = 0;
  // Resident bytes, and threads: 0 where unknown.
  size_t peak_memory = 0;
  size_t compile_peak_memory = 0;
  int threads_used = 0;

  bool noisy() const { return latency.noise > kTooNoisy; }
};

// Where an earlier run measured a result. A file of results may span commits and machines.
struct BenchOrigin {
  std::string commit;
  std::string processor;
};

// One case on one backend.
struct BenchResult {
  std::string name;
  std::string model;
  int threads = 1;          // that the backend was allowed
  std::string case_digest;  // of the model, its inputs and its stored outputs
  std::string digest;       // of those, the backend, the machine and the way of measuring
  BackendTrial trial;
  bool verified = false;  // otherwise `ok` means only that there were outputs
  bool vacuous = false;
  bool reused = false;  // from an earlier run
  BenchOrigin origin;
  std::optional<Metrics> metrics;
  std::vector<std::string> warnings;

  bool same_benchmark(const BenchResult& other) const {
    return name == other.name && trial.backend == other.trial.backend;
  }
  // A Verdict's name, or "unverified".
  std::string_view verdict_name() const {
    return trial.verdict() == Verdict::ok && !verified ? "unverified" : name_of(trial.verdict());
  }
};

}  // namespace ulpine
