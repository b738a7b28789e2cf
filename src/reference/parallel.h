#pragma once

#include <cstdint>
#include <functional>

namespace ulpine {

// The cores that the whole process may keep busy. Default: all that it may run on.
void set_thread_count(int threads);
int thread_count();

// Calls body(first, last) for each run of `grain` indices in [0, count), on any thread. The runs
// are the same for every thread count, and so is whatever is computed from them.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

}  // namespace ulpine
