#include "tools/campaign/campaign.h"

#include <algorithm>
#include <cmath>

#include "backend/runner.h"
#include "process/process.h"
#include "tools/campaign/output_diff.h"

namespace ulpine {
namespace {

// A test may vary those kept in earlier rounds, and none of its own round.
constexpr int64_t kRound = 512;
constexpr int64_t kMostKept = 2000;
// About this much work is done again after a kill.
constexpr double kBatchSeconds = 0.5;

struct Interruption {};

class Campaign {
 public:
  Campaign(Store& store, const CampaignRun& run, Runtime& runtime)
      : store_(store),
        run_(run),
        runtime_(runtime),
        maker_(store, runtime, run.trust),
        triage_(store, run.known, run.limits, runtime, run.save, run.converter),
        totals_(store.totals()),
        seconds_before_(totals_.seconds) {
    triage_.before_run = [&] {
      if (run.interrupted()) throw Interruption();
    };
  }

  void go() {
    for (int64_t size = runtime_.concurrency(); may_run(totals_.tests);) {
      const Stopwatch clock;
      std::vector<Attempt> batch = run_batch(size);
      const double pace = static_cast<double>(batch.size()) / clock.seconds();
      size = std::clamp<int64_t>(std::llround(pace * kBatchSeconds), runtime_.concurrency(),
                                 std::max<int64_t>(4 * size, runtime_.concurrency()));
      size = std::min(size, std::max<int64_t>(kRound, runtime_.concurrency()));
      store_.database().atomically([&] { record(batch); });
      run_.on_progress(totals_, triage_.findings());
    }
    write_mutant_lists(store_, store_.folder());
  }

 private:
  double seconds() const { return seconds_before_ + clock_.seconds(); }

  bool may_run(int64_t turn) const {
    return !run_.interrupted() && (!run_.seconds || seconds() < *run_.seconds) &&
           (!run_.count || maker_.plan().number_of(turn) < *run_.count);
  }

  std::vector<Attempt> run_batch(int64_t size) {
    const CampaignPlan& plan = maker_.plan();
    const int64_t round_start = totals_.tests / kRound * kRound;
    const std::vector<int64_t> kept = store_.kept_before(plan.number_of(round_start), kMostKept);
    const int64_t end = std::min(totals_.tests + size, round_start + kRound);
    std::vector<TestMaker::Recipe> recipes;
    for (int64_t turn = totals_.tests; turn < end && may_run(turn); ++turn) {
      recipes.push_back(maker_.recipe(plan.number_of(turn), kept));
    }
    std::vector<Attempt> batch(recipes.size());
    run_concurrently(batch.size(), runtime_.concurrency(), [&](size_t i) {
      if (i > 0 && !may_run(totals_.tests)) return;
      FuzzTest test = maker_.make_new(recipes[i]);
      batch[i] = run_.converter
                     ? attempt_through(std::move(test), run_.converter->command, runtime_)
                     : attempt(std::move(test), runtime_);
    });
    const auto not_run = [](const Attempt& each) { return each.test.record.outcome.empty(); };
    batch.erase(std::ranges::find_if(batch, not_run), batch.end());
    return batch;
  }

  // After a failure that took long to examine, the rest of the batch is left to be run again.
  void record(std::vector<Attempt>& batch) {
    const Stopwatch clock;
    for (Attempt& each : batch) {
      try {
        if (each.failed() && (!each.test.record.is_program() || maker_.restore(each.test)))
          triage_.examine(each, seconds());
      } catch (const Interruption&) {
        break;
      }
      TestRecord& test = each.test.record;
      for (const uint64_t feature : each.features) test.kept |= store_.add_feature(feature);
      test.kept &= test.outcome == "ok" && test.note.empty();
      if (maker_.seed() != nullptr && !run_.converter) test.note = difference_from_seed(each);
      each.test.test_case = {};
      store_.add(test);
      ++totals_.tests;
      ++totals_.outcomes[test.outcome];
      totals_.backend_seconds += each.backend_seconds;
      if (each.failed() && clock.seconds() > 4 * kBatchSeconds) break;
    }
    totals_.seconds = seconds();
    store_.set_seconds(totals_.seconds, totals_.backend_seconds);
  }

  // On the first backend as it was given, whatever was drawn for the test.
  std::string difference_from_seed(const Attempt& each) {
    Case mutant = each.test.test_case;
    mutant.backends = {maker_.plan().backends.front()};
    const bool was_run_so =
        mutant.backends == each.test.test_case.backends && !each.outputs.empty();
    return differences_.line(
        each.test.record.number + 1, mutant,
        was_run_so ? Observation{.outputs = each.outputs}
                   : observe(*mutant.subject, inputs_of(mutant, mutant.samples.front()),
                             mutant.backends.front(), runtime_.pool()));
  }

  Store& store_;
  const CampaignRun& run_;
  Runtime& runtime_;
  Stopwatch clock_;
  TestMaker maker_;
  Triage triage_;
  Totals totals_;
  double seconds_before_;
  SeedDifferences differences_{runtime_};
};

}  // namespace

void run_campaign(Store& store, const CampaignRun& run, Runtime& runtime) {
  Campaign(store, run, runtime).go();
}

}  // namespace ulpine
