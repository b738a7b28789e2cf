#include "tools/reduce/fewest_mutations.h"

#include <algorithm>
#include <mutex>

#include "judge/judge.h"
#include "tools/bisect/delta.h"
#include "tools/bisect/symptom.h"
#include "tools/mutate/replay.h"
#include "tools/reduce/own_values.h"
#include "tools/reduce/user_test.h"

namespace ulpine {

Case fewest_mutations(const Case& test_case, int concurrency,
                      const std::function<bool(const Case&)>& fails) {
  const std::vector<Mutation>& all = test_case.lineage->mutations;
  if (all.empty()) return test_case;
  const auto without = [&](const Choice& dropped) {
    std::vector<Mutation> kept;
    for (size_t i = 0; i < all.size(); ++i) {
      if (!std::ranges::binary_search(dropped, i)) kept.push_back(all[i]);
    }
    return with_mutations(test_case, kept);
  };
  const Choice dropped = take_most(all.size(), all.size(), concurrency,
                                   [&](const Choice& choice) { return fails(without(choice)); });
  if (dropped.empty()) return test_case;
  // A mutation may have been needed only by one that was dropped after it.
  return fewest_mutations(without(dropped), concurrency, fails);
}

namespace {

// The mutant must fail as it did or, with a user's `test`, by that. `on_better` is never told that
// the work is finished. Nothing if the mutant does not fail.
std::optional<Case> drop_mutations(const Case& mutant, Examiner& examiner,
                                   const std::optional<std::string>& test, double timeout_seconds,
                                   const TakeReduction& on_better) {
  Runtime& runtime = examiner.runtime();
  const auto with_sample = [&](int64_t number) {
    Case test_case = examiner.case_of(examiner.choose_sample(number));
    test_case.backends = {examiner.backend()};
    test_case.lineage = mutant.lineage;
    return test_case;
  };
  std::mutex mutex;
  size_t fewest = SIZE_MAX;
  const auto take = [&](const Case& test_case, const BackendTrial& failure) {
    const std::scoped_lock lock(mutex);
    if (test_case.lineage->mutations.size() >= fewest) return;
    fewest = test_case.lineage->mutations.size();
    on_better({.test_case = test_case,
               .failure = failure,
               .test = test.value_or(""),
               .repeats = examiner.repeats(),
               .lineage = test_case.lineage});
  };

  if (test) {
    const auto fails = [&](const Case& test_case) {
      examiner.count_run(test_case.subject->graph().nodes.size());
      if (run_user_test(*test, test_case, runtime, timeout_seconds).wait_status != 0) return false;
      take(test_case, {});
      return true;
    };
    for (const int64_t number : examiner.sample_numbers()) {
      const Case whole = with_sample(number);
      if (fails(whole)) return fewest_mutations(whole, runtime.concurrency(), fails);
    }
    return std::nullopt;
  }

  const BackendTrial original = examiner.judge_whole().front();
  if (!is_finding(original.verdict())) return std::nullopt;
  const Case whole = with_sample(original.sample);
  take(whole, original);
  const Symptom symptom(original, whole.subject->model());
  return fewest_mutations(whole, runtime.concurrency(), [&](const Case& test_case) {
    examiner.count_run(test_case.subject->graph().nodes.size());
    const BackendTrial trial =
        judge(test_case, runtime, {.keeps_assessments = true}).trials.front();
    if (!symptom.shown_by(trial) || (examiner.is_old && examiner.is_old(test_case))) return false;
    take(test_case, trial);
    return true;
  });
}

}  // namespace

BackendTrial reduce_case(const Case& test_case, const BackendSpec& backend,
                         const ReduceOptions& options, Runtime& runtime,
                         const TakeReduction& on_better) {
  std::optional<Case> fewest;
  OwnValues own = options.generated ? OwnValues() : OwnValues(test_case);
  const TakeReduction take = [&](Reduction reduction) {
    reduction.original_nodes = test_case.subject->graph().nodes.size();
    if (fewest) reduction.lineage = fewest->lineage;
    if (reduction.lineage) reduction.original_mutations = test_case.lineage->mutations.size();
    reduction.failure.own_values = own.in(reduction.test_case);
    on_better(reduction);
  };
  const double timeout = runtime.timeout_seconds();
  if (is_mutant(test_case)) {
    Examiner examiner(test_case, backend, runtime, options.retries);
    examiner.before_run = options.before_run;
    examiner.is_old = options.is_old;
    fewest = drop_mutations(test_case, examiner, options.test, timeout, take);
  }
  Examiner examiner(fewest.value_or(test_case), backend, runtime, options.retries);
  examiner.before_run = options.before_run;
  examiner.is_old = options.is_old;
  return options.test ? reduce_by_test(examiner, own, *options.test, timeout, take)
                      : reduce(examiner, own, take);
}

}  // namespace ulpine
