#include "reduce/fewest_mutations.h"

#include <algorithm>
#include <mutex>

#include "bisect/delta.h"
#include "bisect/symptom.h"
#include "check/judge.h"
#include "mutate/replay.h"
#include "reduce/own_values.h"
#include "reduce/user_test.h"

namespace ulpine {

Case fewest_mutations(const Case& subject, int lanes,
                      const std::function<bool(const Case&)>& fails) {
  const std::vector<Mutation>& all = subject.lineage->mutations;
  if (all.empty()) return subject;
  const auto without = [&](const Choice& dropped) {
    std::vector<Mutation> kept;
    for (size_t i = 0; i < all.size(); ++i) {
      if (!std::ranges::binary_search(dropped, i)) kept.push_back(all[i]);
    }
    return with_mutations(subject, kept);
  };
  const Choice dropped = take_most(all.size(), all.size(), lanes,
                                   [&](const Choice& choice) { return fails(without(choice)); });
  if (dropped.empty()) return subject;
  // A mutation may have been needed only by one that was dropped after it.
  return fewest_mutations(without(dropped), lanes, fails);
}

namespace {

// The mutant must fail as it did or, with a user's `test`, by that. `on_better` is never told that
// the work is finished. Nothing if the mutant does not fail.
std::optional<Case> drop_mutations(const Case& mutant, Examiner& examiner,
                                   const std::optional<std::string>& test, double timeout_seconds,
                                   const TakeReduction& on_better) {
  Harness& harness = examiner.harness();
  const auto with_sample = [&](int64_t number) {
    Case subject = examiner.case_of(examiner.choose_sample(number));
    subject.backends = {examiner.backend()};
    subject.lineage = mutant.lineage;
    return subject;
  };
  std::mutex mutex;
  size_t fewest = SIZE_MAX;
  const auto take = [&](const Case& subject, const BackendTrial& failure) {
    const std::scoped_lock lock(mutex);
    if (subject.lineage->mutations.size() >= fewest) return;
    fewest = subject.lineage->mutations.size();
    on_better({.subject = subject,
               .failure = failure,
               .test = test.value_or(""),
               .repeats = examiner.repeats(),
               .lineage = subject.lineage});
  };

  if (test) {
    const auto fails = [&](const Case& subject) {
      examiner.count_run(subject.model->graph.nodes.size());
      if (run_user_test(*test, subject, harness, timeout_seconds).wait_status != 0) return false;
      take(subject, {});
      return true;
    };
    for (const int64_t number : examiner.sample_numbers()) {
      const Case whole = with_sample(number);
      if (fails(whole)) return fewest_mutations(whole, harness.lanes(), fails);
    }
    return std::nullopt;
  }

  const BackendTrial original = examiner.judge_whole().front();
  if (!is_finding(original.verdict())) return std::nullopt;
  const Case whole = with_sample(original.sample);
  take(whole, original);
  const Symptom symptom(original, *whole.model);
  return fewest_mutations(whole, harness.lanes(), [&](const Case& subject) {
    examiner.count_run(subject.model->graph.nodes.size());
    const BackendTrial trial = judge(subject, harness).trials.front();
    if (!symptom.shown_by(trial)) return false;
    take(subject, trial);
    return true;
  });
}

}  // namespace

BackendTrial reduce_case(const Case& subject, const BackendSpec& backend,
                         const ReduceOptions& options, Harness& harness,
                         const TakeReduction& on_better) {
  std::optional<Case> fewest;
  OwnValues own = options.generated ? OwnValues() : OwnValues(subject);
  const TakeReduction take = [&](Reduction reduction) {
    reduction.original_nodes = subject.model->graph.nodes.size();
    if (fewest) reduction.lineage = fewest->lineage;
    if (reduction.lineage) reduction.original_mutations = subject.lineage->mutations.size();
    reduction.failure.own_values = own.in(reduction.subject);
    on_better(reduction);
  };
  const double timeout = harness.timeout_seconds();
  if (is_mutant(subject)) {
    Examiner examiner(subject, backend, harness, options.retries);
    examiner.before_run = options.before_run;
    fewest = drop_mutations(subject, examiner, options.test, timeout, take);
  }
  Examiner examiner(fewest.value_or(subject), backend, harness, options.retries);
  examiner.before_run = options.before_run;
  return options.test ? reduce_by_test(examiner, own, *options.test, timeout, take)
                      : reduce(examiner, own, take);
}

}  // namespace ulpine
