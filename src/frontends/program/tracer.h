#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "frontends/program/language.h"
#include "ir/slice.h"
#include "process/process.h"
#include "process/spares.h"
#include "tensor/data.h"

namespace ulpine {

// The Python process that runs a framework's programs eagerly, lowers them and edits them. Any
// thread may ask. It speaks as a worker does, and `refused` means that the program is at fault. A
// job has file, folder, seed and device, and keys that the tracer adds for its workers. A number
// names a program that it has lowered.
//
//   declare(job)           a model with the inputs of a module or a saved model
//   lower(job, inputs)     number, job, source, the ONNX file model, its inputs, eager mode's
//                          outputs, and the rest of Trace
//   generate(seed, strands, steps, hasty, device)     as lower, of a random program
//   widen(number)          outputs of an eager run in float64, if there can be one
//   tap(number, names)     a job that gives those values of the lowering too
//   count(number, kind)    how many edits of that kind there are. "traced" gives the statements as
//                          a program; "ancestors" and "connected", those that bear on one output
//   edit(number, kind, chosen)     as lower, or nothing if the result does not run
//   save, repro            write the program; write repro.py, run it, and say if it fails
//   export(job, ours)      model, inputs and outputs of the first call, by the framework's exporter
//                          or by the lowering
//   forget                 drops all programs, for the next request of `serve`
class Tracer {
 public:
  Tracer(std::vector<std::string> command, const WorkerLimits& limits);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  struct Answer {
    nlohmann::json json;
    std::vector<Data> inputs;
    std::vector<Data> outputs;
  };
  // Throws InputError if the program is at fault, and Unsupported if the tracer lacks something.
  // After TracerLost a new process answers, which makes the programs again as they are needed.
  Answer ask(nlohmann::json request, std::optional<std::span<const Data>> inputs = {});

  // How often its process has crashed or hung, since it last forgot its programs.
  size_t losses() const { return losses_; }

 private:
  // How a program was made, and its number in the present process if that has it.
  struct Recipe {
    nlohmann::json request;
    std::optional<std::vector<Data>> inputs;
    std::optional<size_t> number;
  };

  void start();
  Answer exchange(nlohmann::json request, std::optional<std::span<const Data>> inputs);
  size_t present_number(Recipe& program);

  std::mutex mutex_;
  std::vector<std::string> command_;
  WorkerLimits limits_;
  std::shared_ptr<Spares> spares_;
  std::string spare_key_;
  std::shared_ptr<Process> process_;
  std::vector<std::shared_ptr<Process>> lost_;  // their folders hold programs that workers run
  std::atomic<size_t> losses_ = 0;
  std::vector<Recipe> programs_;
};

// From the answer to a request that lowers one. Throws Unsupported if the lowering is not valid.
Slice program_from(const std::shared_ptr<Tracer>& tracer, const Language* language,
                   Tracer::Answer answer);

}  // namespace ulpine
