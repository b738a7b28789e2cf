#pragma once

#include <cstdint>
#include <span>

namespace ulpine {

// Of one run, in seconds.
struct Latency {
  double median = 0;
  double mean = 0;
  double min = 0;
  double p25 = 0;
  double p75 = 0;
  double p95 = 0;
  double max = 0;
  // The share by which the median may be off: half the range of the medians of five stretches of
  // the runs, or what waiting for a core added, whichever is more.
  double noise = 0;

  // Half the distance between the quartiles, as a share of the median.
  double spread() const { return median > 0 ? (p75 - p25) / (2 * median) : 0; }
};

inline constexpr int kStretches = 5;
inline constexpr double kTooNoisy = 0.1;

// `seconds` are in the order of the runs, and not empty. `waited` is the mean time for which a run
// was kept from a core.
Latency summarise_latency(std::span<const double> seconds, double waited);

}  // namespace ulpine
