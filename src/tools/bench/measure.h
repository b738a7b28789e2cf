#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "backend/timed_program.h"
#include "tools/bench/result.h"

namespace ulpine {

struct MinTime {
  double seconds = 1;
  int64_t runs = 0;  // if not 0, this many runs in place of a time
};

// Warms a started program up, and times it. Each batch of runs is shown to `accept`; if that
// refuses one, there is no result.
std::optional<Metrics> measure(TimedProgram& program, const MinTime& min_time,
                               const std::function<bool(const TimedRuns&)>& accept);

}  // namespace ulpine
