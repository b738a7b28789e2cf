#include "tools/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ulpine {
namespace {

constexpr double kWarmUpShare = 0.1;
constexpr double kLongestWarmUp = 1;
// A reply lists every run, and a hang should not hide inside a long batch.
constexpr double kMostRunsAtOnce = 100'000;
constexpr double kLongestBatch = 5;
constexpr size_t kMostKeptTimings = size_t{1} << 21;
constexpr double kShortestRun = 1e-8;
// A thread counts as used if it ran for this share of the busiest one's time.
constexpr double kBusyShare = 0.05;

// Runs so far.
struct Series {
  int64_t runs = 0;
  double seconds = 0;
  std::vector<double> timings;  // every `stride`th
  int64_t stride = 1;
  std::map<pid_t, ThreadTime> threads;
  size_t peak_memory = 0;
  std::string clock;

  double per_run() const { return std::max(seconds / static_cast<double>(runs), kShortestRun); }

  void add(const TimedRuns& batch) {
    for (const double timing : batch.timings) {
      seconds += std::max(timing, kShortestRun);
      if (runs++ % stride == 0) timings.push_back(timing);
    }
    if (timings.size() > kMostKeptTimings) {
      size_t place = 0;
      std::erase_if(timings, [&](double) { return place++ % 2 == 1; });
      stride *= 2;
    }
    for (const auto& [thread, time] : batch.threads) {
      threads[thread].running += time.running;
      threads[thread].waiting += time.waiting;
    }
    peak_memory = std::max(peak_memory, batch.peak_memory);
    clock = batch.clock;
  }
};

Metrics metrics_of(const Series& series) {
  double busiest = 0;
  for (const auto& [thread, time] : series.threads) busiest = std::max(busiest, time.running);
  Metrics metrics{.runs = series.runs, .clock = series.clock, .peak_memory = series.peak_memory};
  double waited = 0;
  for (const auto& [thread, time] : series.threads) {
    if (time.running <= kBusyShare * busiest) continue;
    ++metrics.threads_used;
    waited = std::max(waited, time.waiting);
  }
  metrics.latency = summarise_latency(series.timings, waited / static_cast<double>(series.runs));
  return metrics;
}

}  // namespace

std::optional<Metrics> measure(TimedProgram& program, const MinTime& min_time,
                               const std::function<bool(const TimedRuns&)>& accept) {
  double per_run = 0;  // unknown
  const auto extend = [&](Series& series, int64_t runs, double seconds) {
    while (series.runs < runs || series.seconds < seconds) {
      const double wanted = std::max(static_cast<double>(runs - series.runs),
                                     std::ceil(1.05 * (seconds - series.seconds) / per_run));
      const double most = std::clamp(kLongestBatch / per_run, 1.0, kMostRunsAtOnce);
      const double count = per_run == 0 ? 1 : std::clamp(wanted, 1.0, most);
      const TimedRuns batch = program.time(static_cast<int>(count), count * per_run);
      if (!accept(batch)) return false;
      series.add(batch);
      per_run = series.per_run();
      // A command that gives fewer runs than it is asked for might take hours to fill the time.
      if (batch.clock == "command" && std::ssize(batch.timings) < static_cast<int>(count) &&
          series.runs >= runs) {
        break;
      }
    }
    return true;
  };
  const bool counted = min_time.runs > 0;
  Series warm_up;
  Series timed;
  if (!extend(warm_up, 1,
              counted ? 0 : std::min(kWarmUpShare * min_time.seconds, kLongestWarmUp)) ||
      !extend(timed, counted ? min_time.runs : kStretches, counted ? 0 : min_time.seconds)) {
    return {};
  }
  return metrics_of(timed);
}

}  // namespace ulpine
