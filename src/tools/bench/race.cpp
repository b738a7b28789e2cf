#include "tools/bench/race.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "process/process.h"

namespace ulpine {
namespace {

// Two processes of one build differ by the placing of their memory, so each heat has new ones.
constexpr size_t kLeastHeats = 4;
// Student's t at 99%, for that many heats and for each further one.
constexpr auto kStudentsT = std::to_array({5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11,
                                           3.05, 3.01, 2.98, 2.95, 2.92, 2.90, 2.88, 2.86});
// Few heats may agree by luck.
constexpr double kLeastDeviation = 0.005;
constexpr double kShareOfTimeInAHeat = 0.5;
// Short enough that both see the machine in the same state.
constexpr double kTurnSeconds = 0.01;
constexpr size_t kLeastTurns = 4;
constexpr double kMostRunsInATurn = 10'000;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

class Racer {
 public:
  explicit Racer(const Entrant& entrant) : entrant_(entrant), program_(entrant.new_worker()) {
    require_ok(program_->start(entrant.subject, entrant.inputs));
    take_turn();
  }

  // The logarithm of a run's seconds.
  double take_turn() {
    const double runs = std::clamp(std::ceil(kTurnSeconds / seconds_), 1.0, kMostRunsInATurn);
    program_->pause(false);
    const TimedRuns turn = program_->time(static_cast<int>(runs), runs * seconds_);
    require_ok(turn);
    program_->pause(true);
    // Another process only ever adds time, so the quicker runs say most.
    seconds_ = std::max(summarise_latency(turn.timings, 0).p25, 1e-9);
    return std::log(seconds_);
  }

 private:
  void require_ok(const Observation& seen) const {
    if (seen.verdict != Verdict::ok) throw RaceFailure{entrant_.is_baseline, seen};
  }

  const Entrant& entrant_;
  std::unique_ptr<TimedProgram> program_;
  double seconds_ = kTurnSeconds;
};

// The logarithm of the leader's time over the follower's.
double heat(const Entrant& leader, const Entrant& follower, const MinTime& min_time) {
  Racer first(leader);
  Racer second(follower);
  std::vector<double> turns;
  const double seconds =
      kShareOfTimeInAHeat * (min_time.runs > 0 ? MinTime().seconds : min_time.seconds);
  for (const Stopwatch clock; turns.size() < kLeastTurns || clock.seconds() < seconds;) {
    const double own = first.take_turn();
    turns.push_back(own - second.take_turn());
  }
  return median(std::move(turns));
}

// With 99% confidence, from the logarithms of at least four independent ratios.
TimeRatio estimate_ratio(std::span<const double> logarithms) {
  const auto count = static_cast<double>(logarithms.size());
  const double mean = std::reduce(logarithms.begin(), logarithms.end()) / count;
  double squares = 0;
  for (const double each : logarithms) squares += (each - mean) * (each - mean);
  const double deviation = std::max(std::sqrt(squares / (count - 1)), kLeastDeviation);
  const double t = kStudentsT[std::min(logarithms.size() - kLeastHeats, kStudentsT.size() - 1)];
  return {std::exp(mean), std::exp(t * deviation / std::sqrt(count))};
}

}  // namespace

TimeRatio race(const Entrant& tested, const Entrant& baseline, const MinTime& min_time,
               double limit) {
  std::vector<double> heats;
  for (;;) {
    const bool leads = heats.size() % 2 == 0;
    heats.push_back(leads ? heat(tested, baseline, min_time) : -heat(baseline, tested, min_time));
    if (heats.size() < kLeastHeats) continue;
    const auto [ratio, margin] = estimate_ratio(heats);
    const bool is_clear = ratio / margin > limit || ratio * margin < limit;
    if (is_clear || heats.size() + 1 == kLeastHeats + kStudentsT.size())
      return TimeRatio{ratio, margin};
  }
}

}  // namespace ulpine
