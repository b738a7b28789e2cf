#pragma once

#include <cstddef>

namespace ulpine {

struct WorkerLimits {
  double timeout_seconds = 300;  // for each compilation, and for each run
  size_t memory_bytes = 0;       // resident, over a worker and its children; 0 for what is free
  int threads = 1;               // for each worker
};

}  // namespace ulpine
