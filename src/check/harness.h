#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "backend/pool.h"
#include "check/environment.h"

namespace ulpine {

struct Limits {
  int jobs = 0;  // cores in all, for us and the workers; 0 for all that there are
  double timeout_seconds = WorkerLimits().timeout_seconds;
  size_t memory_bytes = 0;  // for our tensors, and for each worker; 0 for most of what is free
};

// The workers, cores and memory that cases are judged with. It sets the reference's thread count
// and memory limit, so a process has one at a time. Any thread may use it.
class Harness {
 public:
  Harness(const Limits& limits, size_t cases);

  WorkerPool& pool() { return pool_; }
  const Environment& environment() const { return environment_; }
  double timeout_seconds() const { return timeout_seconds_; }

  // Then no number of threads can use more cores than were granted, and work may overlap freely.
  bool owns_machine() const { return jobs_ >= available_cores(); }
  // How many cases may be in hand at once.
  int lanes() const { return lanes_; }
  // How many of one case's backends and reference may work at once.
  int overlap() const { return owns_machine() && lanes_ == 1 ? jobs_ : 1; }

  // Waits until other cases leave that much memory, and keeps it until the result is dropped.
  // Throws InputError if it is more than the limit.
  [[nodiscard]] std::shared_ptr<void> reserve(size_t bytes);

 private:
  int jobs_;
  int lanes_;
  double timeout_seconds_;
  Environment environment_;
  WorkerPool pool_;

  std::mutex mutex_;
  std::condition_variable released_;
  size_t reserved_ = 0;
};

// Calls task(0) to task(count - 1), starting them in order, up to `lanes` at a time. Unlike the
// reference's parallel_for, tasks may block. After an exception no more are started, and that of
// the lowest index is thrown.
void run_in_lanes(size_t count, int lanes, const std::function<void(size_t)>& task);

}  // namespace ulpine
