#pragma once

#include <functional>
#include <memory>
#include <span>

#include "tools/bench/measure.h"

namespace ulpine {

// Of a new time to an old one. The truth is within that factor of it, either way.
struct TimeRatio {
  double ratio = 1;
  double margin = 1;
};

struct Entrant {
  std::function<std::unique_ptr<TimedProgram>()> new_worker;
  const Subject& subject;
  std::span<const Data> inputs;
  bool is_baseline = false;
};

// Thrown by race().
struct RaceFailure {
  bool of_baseline = false;
  Observation observation;
};

// Times the two in turns, in new pairs of workers, until it is clear on which side of `limit` the
// ratio lies.
TimeRatio race(const Entrant& tested, const Entrant& baseline, const MinTime& min_time,
               double limit);

}  // namespace ulpine
