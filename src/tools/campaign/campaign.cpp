#include "tools/campaign/campaign.h"

#include <algorithm>
#include <map>
#include <optional>

#include "backend/runner.h"
#include "process/process.h"
#include "tools/campaign/job_queue.h"
#include "tools/campaign/output_diff.h"
#include "tools/campaign/packing.h"

namespace ulpine {
namespace {

// A test varies only those kept at least two rounds before its own. So a round can run while the
// last is examined.
constexpr int64_t kRound = 256;
constexpr int64_t kMostKept = 2000;
// The store is at most about this far behind the last test that was examined.
constexpr double kRecordSeconds = 0.5;

struct Interruption {};

struct Examined {
  TestRecord record;
  std::vector<uint64_t> features;
  std::vector<PartCoverage> coverage;
};

class Campaign {
 public:
  Campaign(Store& store, const CampaignRun& run, Runtime& runtime)
      : store_(store),
        run_(run),
        runtime_(runtime),
        maker_(store, runtime, run.trust),
        queue_(runtime.concurrency()),
        triage_(store, run.known, run.limits, runtime_for_triage(), run.save, run.converter),
        totals_(store.totals()),
        seconds_before_(totals_.seconds),
        queued_(totals_.tests / maker_.pack_turns() * maker_.pack_turns()) {
    triage_.before_run = [&] {
      if (run.interrupted()) throw Interruption();
    };
  }

  void go() {
    while (is_counted(totals_.tests) && !run_.interrupted()) {
      std::optional<Attempt> next = next_attempt();
      if (!next) break;
      const bool failed = next->failed();
      if (failed && !examine(*next)) break;
      keep(std::move(*next));
      // The tests that have been run by now may hold many more failures.
      if (failed && is_late()) break;
      if (since_recorded_.seconds() > kRecordSeconds) record();
    }
    queue_.drop_waiting();
    record();
    write_mutant_lists(store_, store_.folder());
  }

 private:
  double seconds() const { return seconds_before_ + clock_.seconds(); }
  bool is_late() const { return run_.seconds && seconds() >= *run_.seconds; }
  bool is_counted(int64_t turn) const {
    return !run_.count || maker_.plan().number_of(turn) < *run_.count;
  }

  // It has half of the cores, but only while there is a failure.
  Runtime& runtime_for_triage() {
    if (runtime_.concurrency() == 1) return runtime_;
    Limits limits = run_.limits;
    limits.jobs = runtime_.concurrency() / 2;
    return beside_.emplace(limits, limits.jobs);
  }

  std::optional<Attempt> next_attempt() {
    const int64_t number = maker_.plan().number_of(totals_.tests);
    while (!finished_.contains(number)) {
      if (is_late()) {
        queue_.drop_waiting();
      } else {
        fill_queue();
      }
      if (queue_.size() == 0) return {};
      for (Attempt& each : queue_.pop()) {
        const int64_t own = each.test.record.number;
        if (own >= number) finished_.emplace(own, std::move(each));
      }
    }
    return std::move(finished_.extract(number).mapped());
  }

  void fill_queue() {
    // A mutant is as large as its seed.
    const auto is_full = [&] {
      const bool few = maker_.seed() != nullptr || runtime_.concurrency() == 1;
      return few && queue_.size() >= 2 * static_cast<size_t>(runtime_.concurrency());
    };
    while (is_counted(queued_) && queued_ / kRound <= totals_.tests / kRound + 1 && !is_full()) {
      if (const int64_t round = queued_ / kRound; round != round_of_kept_) {
        if (!unrecorded_.empty()) record();
        kept_ = store_.kept_before(maker_.plan().number_of((round - 1) * kRound), kMostKept);
        round_of_kept_ = round;
      }
      queue_turns(queued_, maker_.pack_turns());
      queued_ += maker_.pack_turns();
    }
  }

  // A pack is run whole wherever a campaign begins or ends, as company may change a result.
  void queue_turns(int64_t first, int64_t count) {
    std::vector<std::vector<TestMaker::Recipe>> jobs;
    std::optional<size_t> pack;
    for (int64_t turn = first; turn < first + count; ++turn) {
      TestMaker::Recipe recipe = maker_.recipe(maker_.plan().number_of(turn), kept_);
      if (recipe.kind == TestKind::all) {
        if (!pack) pack = jobs.size();
        if (*pack == jobs.size()) jobs.emplace_back();
        jobs[*pack].push_back(std::move(recipe));
      } else if (turn >= totals_.tests && is_counted(turn)) {
        jobs.push_back({std::move(recipe)});
      }
    }
    for (auto& job : jobs)
      queue_.push([this, recipes = std::move(job)] { return run_job(recipes); });
  }

  // From any thread.
  std::vector<Attempt> run_job(std::span<const TestMaker::Recipe> recipes) const {
    std::vector<FuzzTest> tests;
    for (const TestMaker::Recipe& recipe : recipes) tests.push_back(maker_.make_new(recipe));
    std::vector<Attempt> attempts;
    if (run_.converter) {
      attempts.push_back(attempt_through(std::move(tests[0]), run_.converter->command, runtime_));
    } else if (tests.size() == 1) {
      attempts.push_back(attempt(std::move(tests[0]), runtime_));
    } else {
      attempts = attempt_packed(std::move(tests), runtime_);
    }
    for (Attempt& each : attempts) {
      if (maker_.seed() != nullptr) break;
      each.outputs.clear();
      if (!each.failed()) each.test.test_case = {};
    }
    return attempts;
  }

  // False if it was interrupted.
  bool examine(Attempt& failed) try {
    const auto loan = queue_.lend(beside_ ? beside_->concurrency() : 0);
    if (!failed.test.record.is_program() || maker_.restore(failed.test))
      triage_.examine(failed, seconds());
    return true;
  } catch (const Interruption&) {
    return false;
  }

  void keep(Attempt each) {
    TestRecord& test = each.test.record;
    if (maker_.seed() != nullptr && !run_.converter) test.note = difference_from_seed(each);
    ++totals_.tests;
    ++totals_.outcomes[test.outcome];
    totals_.backend_seconds += each.backend_seconds;
    unrecorded_.push_back({std::move(test), std::move(each.features), std::move(each.coverage)});
  }

  void record() {
    totals_.seconds = seconds();
    store_.database().atomically([&] {
      triage_.record();
      for (auto& [test, features, coverage] : unrecorded_) {
        for (const uint64_t feature : features) test.kept |= store_.add_feature(feature);
        for (const PartCoverage& part : coverage) test.kept |= store_.add(part);
        test.kept = test.kept && test.outcome == "ok" && can_be_varied(test);
        store_.add(test);
      }
      store_.set_seconds(totals_.seconds, totals_.backend_seconds);
    });
    unrecorded_.clear();
    since_recorded_ = {};
    run_.on_progress(totals_, triage_.findings());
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
  JobQueue queue_;
  std::optional<Runtime> beside_;
  Triage triage_;
  Totals totals_;  // with the tests that are not yet recorded
  double seconds_before_;
  int64_t queued_;  // turns
  int64_t round_of_kept_ = -1;
  std::vector<int64_t> kept_;
  std::map<int64_t, Attempt> finished_;  // by number: a pack gives some before their turn
  std::vector<Examined> unrecorded_;
  Stopwatch since_recorded_;
  SeedDifferences differences_{runtime_};
};

}  // namespace

void run_campaign(Store& store, const CampaignRun& run, Runtime& runtime) {
  Campaign(store, run, runtime).go();
}

}  // namespace ulpine
