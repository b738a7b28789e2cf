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
  Runner(WorkerPool& pool, BackendSpec spec, const Model& model, RunOptions options = {});
  ~Runner();

  // Inputs follow model.graph.inputs. Whatever the backend does is an outcome.
  Outcome run(std::span<const Data> inputs);

 private:
  Outcome run_as_specified(std::span<const Data> inputs);
  Outcome run_in_worker(std::span<const Data> inputs);
  void compile(std::span<const Data> inputs);
  void execute(std::span<const Data> inputs, Outcome& outcome);
  void dump_ir(Outcome& outcome);
  void release_worker();

  WorkerPool& pool_;
  BackendSpec spec_;
  const Description& description_;
  const Model& model_;
  RunOptions options_;

  std::unique_ptr<Worker> worker_;
  bool served_others_ = false;       // the worker had compiled other models before this one
  std::optional<Outcome> compiled_;  // a failure stands for all inputs that it would have served
  std::vector<std::vector<Shape>> compiled_shapes_;
  std::unique_ptr<Runner> unoptimised_;
};

}  // namespace ulpine
