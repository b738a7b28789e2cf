#include "check/harness.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "reference/parallel.h"

namespace ulpine {

Harness::Harness(const Limits& limits, size_t cases)
    : jobs_(limits.jobs > 0 ? limits.jobs : available_cores()),
      lanes_(static_cast<int>(std::clamp<size_t>(cases, 1, jobs_))),
      timeout_seconds_(limits.timeout_seconds),
      environment_(this_environment(jobs_ / lanes_)),
      pool_({.timeout_seconds = limits.timeout_seconds,
             .memory_bytes = limits.memory_bytes,
             .threads = environment_.threads}) {
  // Each lane is a thread already.
  set_thread_count(owns_machine() || lanes_ == 1 ? jobs_ : 1);
  set_memory_limit(limits.memory_bytes);
}

std::shared_ptr<void> Harness::reserve(size_t bytes) {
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

void run_in_lanes(size_t count, int lanes, const std::function<void(size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<size_t>(lanes, count)) others.emplace_back(work);
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace ulpine
