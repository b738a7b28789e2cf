#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>

#include "backend/description.h"
#include "backend/observation.h"
#include "base/ulimits.h"
#include "emit/statement.h"
#include "frontends/onnx/model_family.h"
#include "ir/subject.h"
#include "process/failure.h"
#include "process/process.h"

namespace ulpine {

// ulpine's side of the protocol, with one worker process. Requests throw BackendFailure; after a
// crash or a timeout the worker is of no more use.
class Worker {
 public:
  Worker(std::vector<std::string> command, const WorkerLimits& limits);

  // Waits for the worker to start. Throws InputError if it does not.
  const Description& describe(const BackendSpec& spec);

  Placement compile(const BackendSpec& spec, const Subject& subject, std::span<const Data> inputs,
                    bool dump_ir, bool timed, bool may_move_weights = false);
  std::vector<Data> run(std::span<const Data> inputs);
  // `extra_seconds` is added to the timeout.
  std::vector<double> time(std::span<const Data> inputs, int runs, double extra_seconds);
  std::vector<IrFile> dump_ir();
  std::vector<emitter::Statement> reproducer(const BackendSpec& spec, const Subject& subject,
                                             std::span<const Data> inputs);

  // Frees the files and shared memory of the last model.
  void tidy();

  // The modules that it had imported when it described itself.
  const std::vector<std::string>& source_files() const { return source_files_; }
  int compilations() const { return compilations_; }
  std::string take_output() { return process_.take_output(); }
  Process& process() { return process_; }

 private:
  template <typename Read>
  auto ask(const nlohmann::json& request, double timeout_seconds, Read read);
  std::filesystem::path model_file(const Subject& subject, bool by_offset);
  std::filesystem::path save_by_offset(const Model& model);
  std::filesystem::path rewrite_small_model(std::string_view bytes);

  Process process_;
  double timeout_seconds_;
  std::optional<Description> description_;
  std::vector<std::string> source_files_;
  std::string spec_text_;
  int compilations_ = 0;
  std::filesystem::path saved_model_;
  Descriptor small_model_;
  std::optional<SharedWeights> weights_;
};

// Runs `step`, and records in `observation` how it failed.
template <typename Step>
void attempt(Worker& worker, Observation& observation, const Step& step) {
  try {
    step();
  } catch (const BackendFailure& failure) {
    observation.verdict = failure.verdict();
    observation.message = failure.what();
    observation.last_output = worker.take_output();
    observation.outputs.clear();
    require_no_ulimit_behind(observation.message, observation.last_output);
  }
}

}  // namespace ulpine
