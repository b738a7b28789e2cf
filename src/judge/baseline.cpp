#include "judge/baseline.h"

#include <algorithm>
#include <map>
#include <set>

#include "judge/judge.h"
#include "process/process.h"

namespace ulpine {
namespace {

// A fault that comes and goes alike on both passes for a regression under once in 3,000 times.
constexpr int kMostRepeats = 12;
constexpr double kLeastRepeatedShare = 0.6;
// Where each costs seconds, few are made.
constexpr int kLeastRepeats = 2;
constexpr double kRepeatSeconds = 5;

class Repeats {
 public:
  Repeats(const Case& test_case, std::set<int64_t> samples, Runtime& runtime)
      : case_(test_case), samples_(std::move(samples)), runtime_(runtime) {}

  Change settle(const std::string& backend, BackendSpec baseline) {
    const Stopwatch clock;
    int repeats = 0;
    int failures = 0;
    for (; repeats < kLeastRepeats || (repeats < kMostRepeats && clock.seconds() < kRepeatSeconds);
         ++repeats) {
      if (fails(to_string(baseline))) return Change::old;
      failures += fails(backend) ? 1 : 0;
    }
    // What a read of stray memory finds is a worker's own luck, which may hold for all its life.
    if (backend_kind(baseline.name).worker != BackendKind::Worker::command) {
      baseline.options["poison"] = {"on"};
      if (fails(to_string(baseline))) return Change::old;
    }
    return failures >= kLeastRepeatedShare * repeats ? Change::regression : Change::flaky;
  }

 private:
  bool fails(const std::string& backend) {
    return std::ranges::any_of(
        judge(on_backend(case_, backend), runtime_).trials, [&](const BackendTrial& trial) {
          return samples_.contains(trial.sample) && trial.verdict() > Verdict::overflow;
        });
  }

  const Case& case_;
  std::set<int64_t> samples_;
  Runtime& runtime_;
};

}  // namespace

void set_against(Verdict baseline, BackendTrial& trial) {
  trial.baseline = baseline;
  const bool ran_well = baseline <= Verdict::overflow && baseline != Verdict::unsupported;
  if (trial.verdict() == Verdict::ok) {
    if (is_finding(baseline)) trial.change = Change::fixed;
  } else {
    trial.change = ran_well && baseline < trial.verdict() ? Change::regression : Change::old;
  }
  trial.known |= trial.change == Change::old;
}

void hold_to_baseline(const Case& test_case, const BackendSpec& baseline,
                      std::span<BackendTrial> trials, Runtime& runtime) {
  std::map<int64_t, Verdict> verdicts;
  for (const BackendTrial& trial :
       judge(on_backend(test_case, to_string(baseline)), runtime).trials)
    verdicts.emplace(trial.sample, trial.verdict());
  const auto is_suspect = [](const BackendTrial& trial) {
    return trial.change == Change::regression && trial.verdict() > Verdict::overflow;
  };
  std::map<std::string, std::set<int64_t>> suspects;
  for (BackendTrial& trial : trials) {
    set_against(verdicts.at(trial.sample), trial);
    if (is_suspect(trial)) suspects[trial.backend].insert(trial.sample);
  }
  for (const auto& [backend, samples] : suspects) {
    const Change change = Repeats(test_case, samples, runtime).settle(backend, baseline);
    for (BackendTrial& trial : trials) {
      if (trial.backend != backend || !is_suspect(trial)) continue;
      trial.change = change;
      trial.known |= change == Change::old;
      if (change != Change::regression) {
        trial.judgement.notes.emplace_back(
            change == Change::old ? "the baseline fails too, though not every time"
                                  : "it fails too seldom to tell if the baseline does");
      }
    }
  }
}

const BackendTrial& most_telling(std::span<const BackendTrial> trials) {
  return *std::ranges::max_element(trials, {}, [](const BackendTrial& trial) {
    return std::tuple(trial.change == Change::regression, trial.verdict(), trial.change);
  });
}

}  // namespace ulpine
