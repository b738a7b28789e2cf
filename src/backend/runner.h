#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/pool.h"

namespace ulpine {

// A model on a backend, fed one set of inputs at a time. It keeps its worker, and so compiles only
// at first, after losing the worker, or for new shapes on a backend that needs static ones.
// For one thread at a time; the pool and the model must outlive it.
class Runner {
 public:
  // Throws as WorkerPool::describe does.
  Runner(WorkerPool& pool, BackendSpec spec, const Subject& subject, RunOptions options = {});
  ~Runner();

  // Inputs follow subject.graph().inputs. Whatever the backend does is an observation.
  Observation run(std::span<const Data> inputs);
  // The same after runs on other inputs, which matter only for what they leave behind.
  Observation run_after(std::span<const std::vector<Data>> earlier, std::span<const Data> inputs);

 private:
  Observation run_as_specified(std::span<const Data> inputs);
  Observation run_in_worker(std::span<const Data> inputs);
  void compile(std::span<const Data> inputs);
  void execute(std::span<const Data> inputs, Observation& observation);
  void dump_ir(Observation& observation);
  void release_worker();

  WorkerPool& pool_;
  BackendSpec spec_;
  const Description& description_;
  const Subject& subject_;
  RunOptions options_;

  std::unique_ptr<Worker> worker_;
  bool served_others_ = false;  // the worker had compiled other models before this one
  std::optional<Observation>
      compiled_;  // a failure stands for all inputs that it would have served
  std::vector<std::vector<Shape>> compiled_shapes_;
  std::unique_ptr<Runner> unoptimised_;
};

// What the backend does with one set of inputs. Throws as WorkerPool::describe does.
inline Observation observe(const Subject& subject, std::span<const Data> inputs,
                           const BackendSpec& spec, WorkerPool& pool, RunOptions options = {}) {
  return Runner(pool, spec, subject, options).run(inputs);
}

}  // namespace ulpine
