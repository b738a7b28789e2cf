#include "reference/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace ulpine {
namespace {

std::atomic<int> chosen_threads{0};

}  // namespace

void set_thread_count(int threads) {
  static std::unique_ptr<tbb::global_control> limit;
  chosen_threads = std::max(threads, 1);
  limit.reset();
  limit = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                                chosen_threads.load());
}

int thread_count() {
  const int chosen = chosen_threads;
  return chosen != 0 ? chosen : tbb::info::default_concurrency();
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  grain = std::max<int64_t>(grain, 1);
  const int64_t runs = (count + grain - 1) / grain;
  const auto run = [&](int64_t index) {
    body(index * grain, std::min(count, (index + 1) * grain));
  };
  if (runs <= 1 || chosen_threads == 1) {
    for (int64_t index = 0; index < runs; ++index) run(index);
    return;
  }
  // Isolated, so that a thread waiting here never picks up an outer task that could block it.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(int64_t{0}, runs, run); });
}

}  // namespace ulpine
