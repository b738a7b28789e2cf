#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

#include "backend/pool.h"
#include "base/resources.h"
#include "judge/environment.h"

namespace ulpine {

struct Limits {
  int jobs = 0;  // cores in all, for us and the workers; 0 for all that there are
  double timeout_seconds = WorkerLimits().timeout_seconds;
  size_t memory_bytes = 0;  // for our tensors, and for each worker; 0 for most of what is free
  // The default does not limit the reference, which honestly takes longer on the largest models.
  bool is_timeout_chosen = false;
};

inline int cores_of(const Limits& limits) {
  return limits.jobs > 0 ? limits.jobs : available_cores();
}

// The workers, cores and memory that cases are judged with. The thread that makes it, and those
// that it starts, work within its Resources for as long as it lives. Any thread may use it.
class Runtime {
 public:
  Runtime(const Limits& limits, size_t cases);

  WorkerPool& pool() { return pool_; }
  const Environment& environment() const { return environment_; }
  double timeout_seconds() const { return timeout_seconds_; }

  // Then no number of threads can use more cores than were granted, and work may overlap freely.
  bool owns_machine() const { return jobs_ >= available_cores(); }
  // How many cases may be in hand at once.
  int concurrency() const { return concurrency_; }
  // How many of one case's backends and reference may work at once.
  int overlap() const { return owns_machine() && concurrency_ == 1 ? jobs_ : 1; }

  // For work that keeps a backend busy beside the reference. Call it before any work.
  void leave_one_core() { resources_->threads = std::max(jobs_ - 1, 1); }

  // Waits until other cases leave that much memory, and keeps it until the result is dropped.
  // Throws InputError if it is more than the limit.
  [[nodiscard]] std::shared_ptr<void> reserve(size_t bytes);

 private:
  int jobs_;
  int concurrency_;
  double timeout_seconds_;
  Environment environment_;
  WorkerPool pool_;
  std::shared_ptr<Resources> resources_ =
      std::make_shared<Resources>(current_resources()->warnings, current_resources()->spares);
  UsingResources using_resources_{resources_};

  std::mutex mutex_;
  std::condition_variable released_;
  size_t reserved_ = 0;
};

}  // namespace ulpine
