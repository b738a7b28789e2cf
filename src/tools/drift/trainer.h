#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backend/spec.h"
#include "process/process.h"
#include "tools/drift/training.h"

namespace ulpine {

// The program and arguments that train on this backend. Throws InputError if it cannot train.
std::vector<std::string> trainer_command(const BackendSpec& spec);

// The process that holds the twins. Its calls throw InputError for what the user gave, and
// BackendFailure for what the framework did.
class Trainer {
 public:
  Trainer(BackendSpec spec, const WorkerLimits& limits);

  // Builds the twins, and says what they are in `run`.
  void start(const DriftPlan& plan, DriftRun& run);
  // Whether every loss was finite.
  bool step();
  DriftRow measure();

  // Builds new twins, with one for each operator and swap if `apart`. They have only losses().
  void restart(uint64_t seed, bool apart);
  SeedLosses losses();

 private:
  nlohmann::json ask(const nlohmann::json& request, double timeout_seconds);

  BackendSpec spec_;
  WorkerLimits limits_;
  Process process_;
  uint64_t seed_ = 0;
  int64_t steps_ = 0;
  size_t layers_ = 0;
};

}  // namespace ulpine
