#include "tools/bisect/examiner.h"

#include <algorithm>
#include <cmath>

#include "backend/runner.h"
#include "ir/types.h"
#include "judge/earlier_runs.h"
#include "judge/exercise/exercise.h"
#include "judge/judge.h"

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

Examiner::Examiner(Case test_case, BackendSpec backend, Runtime& runtime, int retries)
    : test_case_(std::move(test_case)),
      asked_(test_case_.judging),
      backend_(std::move(backend)),
      runtime_(runtime),
      retries_(retries) {}

void Examiner::count_run(size_t nodes, int times) {
  if (before_run) before_run(nodes, times);
  runs_ += times;
}

// Listing a backend several times makes the runs share one oracle.
std::vector<BackendTrial> Examiner::run(Case test_case, const BackendSpec& backend, int times) {
  count_run(test_case.subject->graph().nodes.size(), times);
  test_case.backends.assign(times, backend);
  std::vector<BackendTrial> trials =
      ulpine::judge(test_case, runtime_, {.keeps_assessments = true}).trials;
  // What follows is the failure of a backend that it is held against.
  trials.resize(times * test_case.samples.size());
  if (is_old && std::ranges::any_of(trials, fails) && is_old(test_case)) {
    for (BackendTrial& trial : trials) trial.judgement = {.verdict = Verdict::inconclusive};
  }
  return trials;
}

std::vector<BackendTrial> Examiner::judge_whole(bool hasty) {
  count_run(test_case_.subject->graph().nodes.size());
  test_case_.backends = {backend_};
  test_case_.judging = asked_;
  test_case_.judging.hasty |= hasty;
  std::vector<BackendTrial> trials =
      exercise_and_judge(test_case_, runtime_, {.keeps_assessments = true}).trials;
  test_case_.judging = asked_;
  const size_t samples = test_case_.samples.size();
  trials.resize(samples);
  Repeats seen{.runs = 1};
  std::vector<int> failures(samples);
  std::ranges::transform(trials, failures.begin(), fails);
  if (retries_ > 0 && std::ranges::all_of(trials, is_healthy)) {
    // The second run of a compiled model has just passed.
    Case once = test_case_;
    once.judging.runs_twice = false;
    const std::vector<BackendTrial> more = run(std::move(once), backend_, retries_);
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
  // Parts of the model are judged in no costlier way than the whole needed.
  const Judgement& gravest = trials.front().judgement;
  test_case_.judging.inside =
      gravest.is_wrong_only_inside() ? LookInside::always : LookInside::never;
  test_case_.judging.runs_twice =
      gravest.of_second_run || trials.front().verdict() > Verdict::wrong;
  if (fails(trials.front()) && !seen.flaky()) {
    *std::ranges::find(test_case_.samples, trials.front().sample, &Sample::number) =
        self_contained_sample(test_case_, trials.front(), runtime_);
  }
  if (seen.flaky())
    measure_flakiness(case_of(choose_sample(trials.front().sample)), backend_, seen);
  return trials;
}

Slice Examiner::choose_sample(int64_t number) {
  sample_ = number;
  const Sample& sample = *std::ranges::find(test_case_.samples, number, &Sample::number);
  earlier_.clear();
  if (!sample.earlier.empty() && !whole_) whole_.emplace(*test_case_.subject);
  for (const std::vector<Data>& inputs : sample.earlier)
    earlier_.emplace_back(*whole_, inputs, runtime_);
  return {test_case_.subject, inputs_of(test_case_, sample)};
}

// None if the slice has an input that the whole model lacks, or that no longer takes that value.
std::vector<std::vector<Data>> Examiner::earlier_runs_of(const Slice& slice) const {
  const Graph& whole = test_case_.subject->graph();
  const auto is_a_value = [&](const std::string& name) {
    return whole.types.contains(name) ||
           std::ranges::count(whole.inputs, name, &ValueInfo::name) > 0;
  };
  std::vector<std::vector<Data>> runs;
  for (ReferenceValues& values : earlier_) {
    std::vector<Data>& inputs = runs.emplace_back();
    for (const auto& [name, type] : slice.subject->graph().inputs) {
      if (!is_a_value(name)) return {};
      const NamedValues found = values.fetch({name});
      if (!found.contains(name)) return {};
      const Tensor& tensor = inputs.emplace_back(found.at(name)).tensor;
      if (tensor && (tensor.dtype() != type.dtype || !fits(tensor.shape(), type))) return {};
    }
  }
  return runs;
}

std::vector<int64_t> Examiner::sample_numbers() const {
  std::vector<int64_t> numbers(test_case_.samples.size());
  std::ranges::transform(test_case_.samples, numbers.begin(), &Sample::number);
  return numbers;
}

Case Examiner::case_of(const Slice& slice) const {
  Sample sample = sample_of(slice.subject->model(), slice.inputs, sample_);
  sample.earlier = earlier_runs_of(slice);
  return {.subject = slice.subject, .samples = {std::move(sample)}, .judging = test_case_.judging};
}

BackendTrial Examiner::judge(const Slice& slice, const BackendSpec& backend, bool hasty) {
  Case test_case = case_of(slice);
  test_case.judging.hasty = hasty;
  for (int attempt = 1;; ++attempt) {
    BackendTrial trial = std::move(run(test_case, backend, 1).front());
    if (attempt >= attempts_ || !is_healthy(trial)) return trial;
  }
}

bool Examiner::turns_out_flaky(const Slice& slice, Verdict verdict) {
  if (repeats_.flaky() || retries_ == 0) return false;
  Case test_case = case_of(slice);
  test_case.judging.hasty = true;
  const int times = verdict == Verdict::timeout ? 1 : std::max(kRepeatsOfAFailure, retries_);
  const Repeats seen = count(run(test_case, backend_, times), {.runs = 1, .failures = 1});
  if (seen.flaky()) measure_flakiness(test_case, backend_, seen);
  return seen.flaky();
}

bool Examiner::passed_by_luck(const Slice& slice, const BackendSpec& backend,
                              const Symptom& symptom) {
  if (repeats_.flaky() || retries_ == 0) return false;
  const Case test_case = case_of(slice);
  const std::vector<BackendTrial> trials = run(test_case, backend, retries_);
  const auto shows = [&](const BackendTrial& trial) { return symptom.shown_by(trial); };
  if (std::ranges::none_of(trials, shows)) return false;
  measure_flakiness(test_case, backend, count(trials, {.runs = 1}));
  return true;
}

bool Examiner::agrees_with_reference(const Slice& slice) {
  Case test_case = case_of(slice);
  test_case.judging.against.reset();
  return std::ranges::all_of(run(test_case, backend_, attempts_), [](const BackendTrial& trial) {
    return trial.verdict() == Verdict::ok;
  });
}

std::optional<std::vector<Data>> Examiner::outputs_for(const Slice& slice) {
  count_run(slice.subject->graph().nodes.size());
  Observation observation = observe(*slice.subject, slice.inputs, backend_, runtime_.pool());
  if (observation.verdict != Verdict::ok) return {};
  return std::move(observation.outputs);
}

void Examiner::measure_flakiness(const Case& test_case, const BackendSpec& backend, Repeats seen) {
  repeats_ = count(run(test_case, backend, kRunsToMeasure), seen);
  // So few runs may well overstate the rate.
  const double rate = 0.7 * repeats_.failures / repeats_.runs;
  const auto needed = static_cast<int>(std::ceil(std::log(kMissRate) / std::log1p(-rate)));
  attempts_ = std::clamp(needed, kFewestAttempts, kMostAttempts);
}

}  // namespace ulpine
