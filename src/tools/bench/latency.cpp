#include "tools/bench/latency.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace ulpine {
namespace {

// Of runs shorter than this, the fastest was not interrupted, however busy the machine.
constexpr double kTimeSlice = 1e-3;

std::vector<double> sorted(std::span<const double> values) {
  std::vector<double> result(values.begin(), values.end());
  std::ranges::sort(result);
  return result;
}

double quantile(const std::vector<double>& ordered, double share) {
  const double place = share * static_cast<double>(ordered.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(ordered[below], ordered[std::min(below + 1, ordered.size() - 1)],
                   place - static_cast<double>(below));
}

// Neighbouring runs share the machine's state, so their number says little about the error.
double drift(std::span<const double> seconds) {
  const size_t stretches = std::min<size_t>(kStretches, seconds.size());
  std::vector<double> medians;
  for (size_t i = 0; i < stretches; ++i) {
    const size_t first = i * seconds.size() / stretches;
    const size_t end = (i + 1) * seconds.size() / stretches;
    medians.push_back(quantile(sorted(seconds.subspan(first, end - first)), 0.5));
  }
  const auto [least, most] = std::ranges::minmax(medians);
  return (most - least) / 2;
}

}  // namespace

Latency summarise_latency(std::span<const double> seconds, double waited) {
  const std::vector<double> ordered = sorted(seconds);
  Latency latency{
      .median = quantile(ordered, 0.5),
      .mean = std::reduce(ordered.begin(), ordered.end()) / static_cast<double>(ordered.size()),
      .min = ordered.front(),
      .p25 = quantile(ordered, 0.25),
      .p75 = quantile(ordered, 0.75),
      .p95 = quantile(ordered, 0.95),
      .max = ordered.back()};
  // Waiting that hits only a few runs moves the mean, and not the median.
  const double undisturbed =
      std::max(latency.mean - waited, latency.min < kTimeSlice ? latency.min : 0.0);
  const double delay = std::min(waited, latency.median - undisturbed);
  if (latency.median > 0) latency.noise = std::max(drift(seconds), delay) / latency.median;
  return latency;
}

}  // namespace ulpine
