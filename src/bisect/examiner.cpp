#include "bisect/examiner.h"

#include <algorithm>
#include <cmath>

#include "backend/runner.h"
#include "check/judge.h"

namespace ulpine {
namespace {

constexpr int kRepeatsOfAFailure = 2;
constexpr int kRunsToMeasure = 12;
// The chance that a flaky model is taken for a healthy one, at each step of a search.
constexpr double kMissRate = 0.002;
constexpr int kFewestAttempts = 4;
constexpr int kMostAttempts = 60;

Repeats count(const std::vector<BackendTrial>& trials, Repeats seen) {
  seen.runs += static_cast<int>(trials.size());
  seen.failures += static_cast<int>(std::ranges::count_if(trials, fails));
  return seen;
}

}  // namespace

Examiner::Examiner(Case subject, BackendSpec backend, Harness& harness, int retries)
    : subject_(std::move(subject)),
      backend_(std::move(backend)),
      harness_(harness),
      retries_(retries) {}

void Examiner::count_run(size_t nodes, int times) {
  if (before_run) before_run(nodes, times);
  runs_ += times;
}

// Listing a backend several times makes the runs share one oracle.
std::vector<BackendTrial> Examiner::run(Case subject, const BackendSpec& backend, int times) {
  count_run(subject.model->graph.nodes.size(), times);
  subject.backends.assign(times, backend);
  std::vector<BackendTrial> trials = ulpine::judge(subject, harness_).trials;
  // What follows is the failure of a backend that it is held against.
  trials.resize(times * subject.samples.size());
  return trials;
}

std::vector<BackendTrial> Examiner::judge_whole() {
  std::vector<BackendTrial> trials = run(subject_, backend_, 1);
  const size_t samples = trials.size();
  Repeats seen{.runs = 1};
  std::vector<int> failures(samples);
  std::ranges::transform(trials, failures.begin(), fails);
  if (retries_ > 0 && std::ranges::all_of(trials, is_healthy)) {
    const std::vector<BackendTrial> more = run(subject_, backend_, retries_);
    for (size_t i = 0; i < more.size(); ++i) {
      if (!fails(more[i])) continue;
      trials[i % samples] = more[i];
      ++failures[i % samples];
    }
    seen.runs += retries_;
  }
  seen.failures =
      failures[std::ranges::max_element(trials, {}, &BackendTrial::verdict) - trials.begin()];
  std::ranges::stable_sort(trials, std::greater(), &BackendTrial::verdict);
  repeats_ = seen;
  if (seen.flaky())
    measure_flakiness(case_of(choose_sample(trials.front().sample)), backend_, seen);
  return trials;
}

Slice Examiner::choose_sample(int64_t number) {
  sample_ = number;
  return {subject_.model,
          inputs_of(subject_, *std::ranges::find(subject_.samples, number, &Sample::number))};
}

std::vector<int64_t> Examiner::sample_numbers() const {
  std::vector<int64_t> numbers(subject_.samples.size());
  std::ranges::transform(subject_.samples, numbers.begin(), &Sample::number);
  return numbers;
}

Case Examiner::case_of(const Slice& slice) const {
  Sample sample{.number = sample_};
  for (size_t i = 0; i < slice.inputs.size(); ++i) {
    sample.given.values[slice.model->graph.inputs[i].name] = slice.inputs[i];
  }
  return {.model = slice.model, .samples = {std::move(sample)}, .judging = subject_.judging};
}

BackendTrial Examiner::judge(const Slice& slice, const BackendSpec& backend, bool hasty) {
  Case subject = case_of(slice);
  subject.judging.hasty = hasty;
  for (int attempt = 1;; ++attempt) {
    BackendTrial trial = std::move(run(subject, backend, 1).front());
    if (attempt >= attempts_ || !is_healthy(trial)) return trial;
  }
}

bool Examiner::turns_out_flaky(const Slice& slice, Verdict verdict) {
  if (repeats_.flaky() || retries_ == 0) return false;
  Case subject = case_of(slice);
  subject.judging.hasty = true;
  const int times = verdict == Verdict::timeout ? 1 : std::max(kRepeatsOfAFailure, retries_);
  const Repeats seen = count(run(subject, backend_, times), {.runs = 1, .failures = 1});
  if (seen.flaky()) measure_flakiness(subject, backend_, seen);
  return seen.flaky();
}

bool Examiner::passed_by_luck(const Slice& slice, const BackendSpec& backend,
                              const Symptom& symptom) {
  if (repeats_.flaky() || retries_ == 0) return false;
  const Case subject = case_of(slice);
  const std::vector<BackendTrial> trials = run(subject, backend, retries_);
  const auto shows = [&](const BackendTrial& trial) { return symptom.shown_by(trial); };
  if (std::ranges::none_of(trials, shows)) return false;
  measure_flakiness(subject, backend, count(trials, {.runs = 1}));
  return true;
}

bool Examiner::agrees_with_reference(const Slice& slice) {
  Case subject = case_of(slice);
  subject.judging.against.reset();
  return std::ranges::all_of(run(subject, backend_, attempts_), [](const BackendTrial& trial) {
    return trial.verdict() == Verdict::ok;
  });
}

std::optional<std::vector<Data>> Examiner::outputs_for(const Slice& slice) {
  count_run(slice.model->graph.nodes.size());
  Outcome outcome = Runner(harness_.pool(), backend_, *slice.model).run(slice.inputs);
  if (outcome.verdict != Verdict::ok) return {};
  return std::move(outcome.outputs);
}

void Examiner::measure_flakiness(const Case& subject, const BackendSpec& backend, Repeats seen) {
  repeats_ = count(run(subject, backend, kRunsToMeasure), seen);
  // So few runs may well overstate the rate.
  const double rate = 0.7 * repeats_.failures / repeats_.runs;
  const auto needed = static_cast<int>(std::ceil(std::log(kMissRate) / std::log1p(-rate)));
  attempts_ = std::clamp(needed, kFewestAttempts, kMostAttempts);
}

}  // namespace ulpine
