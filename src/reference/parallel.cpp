#include "reference/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>

#include "base/resources.h"

namespace ulpine {
namespace {

#ifdef __SANITIZE_THREAD__
// The sanitizer cannot see how TBB's own library orders its threads.
void spread(int64_t runs, int threads, const std::function<void(int64_t)>& run) {
  run_concurrently(runs, std::max(threads, 2), run);
}
#else
void spread(int64_t runs, int threads, const std::function<void(int64_t)>& run) {
  // Isolated, so that a thread waiting here never picks up an outer task that could block it.
  const auto all = [&, task = with_current_resources(std::cref(run))] {
    tbb::this_task_arena::isolate([&] { tbb::parallel_for(int64_t{0}, runs, task); });
  };
  if (threads == 0 || threads >= tbb::this_task_arena::max_concurrency()) return all();
  thread_local tbb::task_arena fewer(threads);
  if (fewer.max_concurrency() != threads) {
    fewer.terminate();
    fewer.initialize(threads);
  }
  fewer.execute(all);
}
#endif

}  // namespace

void raise_to(std::atomic<float>& top, float value) {
  if (std::isnan(value)) value = HUGE_VALF;
  for (float seen = top; seen < value && !top.compare_exchange_weak(seen, value);) {
  }
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  grain = std::max<int64_t>(grain, 1);
  const int64_t runs = (count + grain - 1) / grain;
  const auto run = [&](int64_t index) {
    body(index * grain, std::min(count, (index + 1) * grain));
  };
  const int threads = runs > 1 ? current_resources()->threads : 1;
  if (threads != 1) return spread(runs, threads, run);
  for (int64_t index = 0; index < runs; ++index) run(index);
}

}  // namespace ulpine
