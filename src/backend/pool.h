#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backend/description.h"
#include "backend/observation.h"
#include "backend/spec.h"
#include "ir/subject.h"
#include "process/worker_limits.h"

namespace ulpine {

class Worker;
namespace emitter {
struct Statement;
}

struct RunOptions {
  int timed_runs = 0;  // after the run that gives the outputs
  bool dump_ir = false;
  // Large weights may go in a file apart, which later models share, although the user's model had
  // them inside. ONNX Runtime has faults that depend on where they are.
  bool may_move_weights = false;
};

// Long-lived worker processes. Any thread may call: each call takes an idle worker, or starts one.
// No worker outlives this process, however it ends.
class WorkerPool {
 public:
  explicit WorkerPool(WorkerLimits limits = {});
  ~WorkerPool();

  // Starts a worker, if none is idle, and returns without waiting for it.
  // Throws InputError, as the calls below do, if the backend is not installed.
  void start(const BackendSpec& spec);

  // Asks a worker once and remembers the answer. Throws InputError if the worker cannot start, or
  // if the spec has a key or a value that it does not know.
  const Description& describe(const BackendSpec& spec);

  // What all of them read. Throws as describe() does.
  Reads read_by_all(std::span<const BackendSpec> specs);

  // The specs with a library of custom operators that have been started or described, in order.
  std::vector<BackendSpec> with_custom_operators() const;

  // Compiles once and gives one observation for each input set. Inputs follow
  // subject.graph().inputs. Whatever the backend does is an observation; this throws only as
  // describe() does.
  std::vector<Observation> run(const BackendSpec& spec, const Subject& subject,
                               std::span<const std::vector<Data>> input_sets,
                               const RunOptions& options = {});

  // The backend's part of repro.py, from its worker, which compiles nothing for it.
  // Throws Unsupported if the worker has none.
  std::vector<emitter::Statement> reproducer(const BackendSpec& spec, const Subject& subject,
                                             std::span<const Data> inputs);

 private:
  friend class Runner;
  const WorkerLimits& limits() const;
  std::unique_ptr<Worker> take_worker(const BackendSpec& spec);
  std::unique_ptr<Worker> new_worker(const BackendSpec& spec);
  void give_back(const BackendSpec& spec, std::unique_ptr<Worker> worker);

  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ulpine
