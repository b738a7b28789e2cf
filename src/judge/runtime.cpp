#include "judge/runtime.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

namespace ulpine {

Runtime::Runtime(const Limits& limits, size_t cases)
    : jobs_(cores_of(limits)),
      concurrency_(static_cast<int>(std::clamp<size_t>(cases, 1, jobs_))),
      timeout_seconds_(limits.timeout_seconds),
      environment_(this_environment(jobs_ / concurrency_)),
      pool_({.timeout_seconds = limits.timeout_seconds,
             .memory_bytes = limits.memory_bytes,
             .threads = environment_.threads}) {
  // Each case in hand has a thread already.
  resources_->threads = owns_machine() || concurrency_ == 1 ? jobs_ : 1;
  resources_->memory_limit = limits.memory_bytes;
  if (limits.is_timeout_chosen) resources_->reference_seconds = limits.timeout_seconds;
}

std::shared_ptr<void> Runtime::reserve(size_t bytes) {
  const size_t limit = memory_limit();
  if (bytes > limit) {
    throw InputError(fmt::format("this needs about {} of memory, and the limit is {}",
                                 describe_bytes(static_cast<double>(bytes)),
                                 describe_bytes(static_cast<double>(limit))),
                     "use smaller inputs, or raise --max-memory");
  }
  std::unique_lock lock(mutex_);
  // Half is left for weights and for the further shadows of a doubtful case.
  released_.wait(lock, [&] { return reserved_ == 0 || reserved_ + bytes <= limit / 2; });
  reserved_ += bytes;
  lock.unlock();
  return {nullptr, [this, bytes](void*) {
            const std::scoped_lock release(mutex_);
            reserved_ -= bytes;
            released_.notify_all();
          }};
}

}  // namespace ulpine
