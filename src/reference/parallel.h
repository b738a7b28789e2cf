#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace ulpine {

// Calls body(first, last) for each run of `grain` indices in [0, count), on as many threads as the
// current Resources allow. The runs are the same for every thread count, and so is whatever is
// computed from them.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

// For the largest of what the threads find. NaN counts as infinity.
void raise_to(std::atomic<float>& top, float value);

}  // namespace ulpine
