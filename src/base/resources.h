#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace ulpine {

struct Warnings;  // in base/warnings.cpp
class Spares;     // in process/spares.h

// The cores and the memory that a piece of work may use, and where its warnings go. Every tensor
// and every parallel loop needs them, so they go with the thread, and are not passed from call to
// call.
struct Resources {
  std::shared_ptr<Warnings> warnings;
  std::shared_ptr<Spares> spares;  // null, except under `serve`
  int threads = 0;                 // 0 for all that there are
  size_t memory_limit = 0;         // for tensors; 0 for most of what is free
  double reference_seconds = 0;    // for one pass of the reference; 0 for no limit
  std::atomic<size_t> live_bytes = 0;
};

// This thread's. Never null.
const std::shared_ptr<Resources>& current_resources();

// Gives this thread those resources until it is destroyed.
class UsingResources {
 public:
  explicit UsingResources(std::shared_ptr<Resources> resources);
  UsingResources(const UsingResources&) = delete;
  UsingResources& operator=(const UsingResources&) = delete;
  ~UsingResources();

 private:
  std::shared_ptr<Resources> own_;
  std::shared_ptr<Resources> before_;
};

// `work`, made to use this thread's resources on whichever thread it is called.
template <typename Work>
auto with_current_resources(Work work) {
  return [resources = current_resources(), work = std::move(work)](auto... arguments) {
    const UsingResources inherited(resources);
    return work(arguments...);
  };
}

// Calls task(0) to task(count - 1), starting them in order, up to `concurrency` at a time. Unlike
// the reference's parallel_for, tasks may block. After an exception no more are started, and that
// of the lowest index is thrown.
void run_concurrently(size_t count, int concurrency, const std::function<void(size_t)>& task);

}  // namespace ulpine
