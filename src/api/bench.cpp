#include "api/bench.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "api/common/each_model.h"
#include "api/common/known.h"
#include "api/common/program_request.h"
#include "artifacts/folders/bench_folder.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/warnings.h"
#include "judge/baseline.h"
#include "judge/folders/find_models.h"
#include "judge/trial.h"
#include "process/process.h"
#include "tools/bench/compiled_module.h"
#include "tools/bench/fetch/fetch.h"

namespace ulpine {
namespace {

// Each saving writes all results, so in a long suite of quick cases not each is followed by one.
constexpr double kWorkPerSaving = 10;
// A race without --max-slowdown goes on until it can tell a change of this share.
constexpr double kUsualLimit = 0.05;

// Empty outside a repository, and without git.
std::string current_commit() {
  try {
    const WorkerLimits limits{.memory_bytes = SIZE_MAX};
    Process git({"/bin/sh", "-c", "git rev-parse --verify --quiet HEAD 2>/dev/null"},
                new_scratch_path(), limits, Process::Talks::no);
    git.start();
    return git.wait(limits.timeout_seconds) == 0 ? std::string(trim(git.take_output())) : "";
  } catch (const std::runtime_error&) {
    return "";
  }
}

std::vector<BenchCase> suite_cases(const std::string& file, const BenchRequest& request) {
  const BenchCase& given = request.given;
  if (!given.inputs.values.empty() || !given.inputs.shapes.empty() || !given.inputs.dims.empty() ||
      !given.expected.empty() || !given.function.empty()) {
    refuse("{} is a suite: give inputs, shapes, outputs and functions in its cases", file);
  }
  std::vector<BenchCase> cases = read_suite(file, given, request.read_verify_flags);
  for (BenchCase& each : cases) {
    if (!given.backends.empty()) each.backends = given.backends;
  }
  return cases;
}

// Cases that share a name are called by their models' places. URLs may differ only in their
// secrets, and are then numbered.
void tell_names_apart(std::vector<BenchCase>& cases) {
  std::map<std::string, int> uses;
  for (const BenchCase& each : cases) ++uses[each.name];
  std::set<std::string> names;
  for (BenchCase& each : cases) {
    const bool url = is_url(each.model);
    if (uses[each.name] > 1) each.name = (url ? "" : each.base) / shown_location(each.model);
    const std::string shared = each.name;
    for (int number = 2; url && names.contains(each.name); ++number) {
      each.name = fmt::format("{} ({})", shared, number);
    }
    if (!names.insert(each.name).second) refuse("two cases are called \"{}\"", each.name);
  }
}

std::vector<BenchCase> gather_cases(const BenchRequest& request) {
  const BenchCase& given = request.given;
  std::vector<std::string> values = given.inputs.values;
  values.insert(values.end(), given.expected.begin(), given.expected.end());
  const OtherModels others = given.expected.empty() ? OtherModels::taken : OtherModels::named;
  std::vector<BenchCase> cases;
  for (const std::string& source : choose_models(request.sources, others, values)) {
    if (!is_url(source) && extension_of(source) == ".toml") {
      std::ranges::move(suite_cases(source, request), std::back_inserter(cases));
      continue;
    }
    cases.push_back(given);
    cases.back().model = source;
    cases.back().name = default_case_name(source, {});
    cases.back().was_surveyed = true;
  }
  tell_names_apart(cases);
  return cases;
}

// Fetching would tell for certain, but the filters should come before any download.
void default_backends(std::vector<BenchCase>& cases) {
  for (BenchCase& each : cases) {
    if (!each.backends.empty()) continue;
    const bool remote = is_url(each.model);
    const std::string model = shown_location(each.model);
    const bool compiled =
        remote ? extension_of(model) == ".vmfb" : find_module(each.base / model).has_value();
    each.backends = {{compiled ? "iree" : "ort"}};
    if (is_program_file(each.base / model)) each.backends = {default_backend_of(each.base / model)};
  }
}

Case load_timed_program(const std::filesystem::path& file, const BenchCase& bench_case,
                        const BenchRequest& request, Runtime& runtime) {
  // A suite may have come from anyone.
  if (!bench_case.was_surveyed || is_url(bench_case.model))
    refuse("a program is code, and runs only when the command line names its file");
  if (!bench_case.expected.empty() || !bench_case.function.empty() || bench_case.random_inputs) {
    refuse("a program cannot go with --expected_output, --function or --random-inputs");
  }
  ModelRequest program{.backends = bench_case.backends,
                       .inputs = bench_case.inputs,
                       .seed = bench_case.verify.judging.seed,
                       .limits = request.settings.limits};
  if (request.baseline) program.backends.push_back(*request.baseline);
  Case test_case = load_program_case(file, program);
  if (test_case.samples.front().got && (request.settings.verify || request.growth.error)) {
    const BackendTrial eager = judge_export(test_case, runtime);
    if (eager.verdict() == Verdict::wrong) throw InputError(eager.hint);
  }
  return test_case;
}

ExitStatus status_of(const BenchReport& report, const BenchRequest& request) {
  if (!report.refusals.empty()) return kBadInput;
  ExitStatus status = kAllOk;
  for (const BenchResult& result : report.results)
    status = graver(status, exit_status(result.trial));
  for (const Gate& gate : report.gates) status = graver(status, exit_status(gate.verdict));
  if (!request.growth.any() || !report.gates.empty()) return status;
  warn("no benchmark was timed on both sides, so no limit was tested");
  return graver(status, kNotJudged);
}

class BenchRun {
 public:
  BenchRun(const BenchRequest& request, const BenchSettings& settings, std::vector<BenchCase> cases)
      : request_(request), cases_(std::move(cases)), session_(settings), known_(request.known) {
    if (!request.compare.empty()) old_ = read_bench_results(request.compare);
    if (old_ && old_->environment.processor != session_.environment().processor) {
      warn("{} was measured on another processor: {}", request.compare.string(),
           old_->environment.processor);
    }
    if (!request.out.empty()) folder_.emplace(request.out);
    report_ = {request.commit ? *request.commit : current_commit(), session_.environment()};
    for (const BenchCase& each : cases_) total_ += each.backends.size();
    report_.not_run = total_;
  }

  const BenchReport& run(const Hooks& hooks) {
    for (const BenchCase& each : cases_) {
      for (const BackendSpec& backend : each.backends) {
        hooks.progress("starting " + to_string(backend));
        if (!request_.keep_going) session_.prepare(each, backend);
      }
      if (request_.baseline) session_.prepare(each, *request_.baseline);
    }
    run_all(hooks);
    record();
    return report_;
  }

 private:
  void run_all(const Hooks& hooks) {
    Stopwatch since_saved;
    double saving_seconds = 0;
    for (const BenchCase& each : cases_) {
      for (const BackendSpec& backend : each.backends) {
        const bool passed = run_one(each, backend, hooks);
        --report_.not_run;
        if (!passed && !request_.keep_going) return;
        if (since_saved.seconds() < kWorkPerSaving * saving_seconds) continue;
        const Stopwatch clock;
        record();
        saving_seconds = clock.seconds();
        since_saved = Stopwatch();
      }
    }
  }

  void race_baseline(const BenchCase& each, const BackendSpec& backend, BenchResult& result,
                     const ShowBenchStep& show) {
    if (!on_baseline_ || on_baseline_->name != each.name)
      on_baseline_ = session_.run(each, *request_.baseline, {}, show);
    std::optional<TimeRatio> raced;
    try {
      show("racing the baseline with");
      const double limit = 1 + request_.growth.time.value_or(kUsualLimit);
      if (result.metrics && on_baseline_->metrics)
        raced = session_.race(each, backend, *request_.baseline, limit);
    } catch (const RaceFailure& failure) {
      raced = {1, HUGE_VAL};
      result.warnings.push_back(fmt::format("{} failed in a later worker, during the race",
                                            failure.of_baseline ? "the baseline" : "it"));
      if (!failure.of_baseline) {
        result.trial.judgement = {};
        result.metrics.reset();
        record_failure(result.trial, failure.observation);
      }
    }
    set_against(on_baseline_->trial.verdict(), result.trial);
    raced_.push_back(change_between(&*on_baseline_, &result, raced));
  }

  bool run_one(const BenchCase& each, const BackendSpec& backend, const Hooks& hooks) {
    const auto show = [&](std::string_view step) {
      hooks.progress(fmt::format("[{}/{}] {} {} on {}", total_ - report_.not_run, total_, step,
                                 each.name, to_string(backend)));
    };
    try {
      report_.results.push_back(session_.run(
          each, backend, request_.resume ? folder_->earlier() : std::span<const BenchResult>(),
          show));
      BenchResult& result = report_.results.back();
      if (request_.baseline) race_baseline(each, backend, result, show);
      known_.mark(each.name, result.trial);
      known_.mark(each.model, result.trial);
      return exit_status(result.trial) != kFinding;
    } catch (const std::exception& error) {
      Refusal refusal = refusal_of(error);
      refusal.message = fmt::format("case \"{}\": {}", each.name, refusal.message);
      report_.refusals.push_back({each.name, to_string(backend), refusal});
      return false;
    }
  }

  void record() {
    if (old_) {
      report_.comparison = {request_.compare, old_->commit,
                            compare_results(old_->results, report_.results)};
    }
    if (request_.baseline) report_.comparison = {to_string(*request_.baseline), "", raced_};
    if (report_.comparison)
      report_.gates = apply_limits(request_.growth, report_.comparison->changes);
    if (report_.not_run == 0) report_.stale = known_.stale(true);
    if (folder_) folder_->save(report_);
  }

  const BenchRequest& request_;
  std::vector<BenchCase> cases_;
  BenchSession session_;
  KnownBugs known_;  // read within the session's limit on memory
  std::optional<BenchReport> old_;
  std::optional<BenchResult> on_baseline_;  // of the case in hand
  std::vector<BenchChange> raced_;
  std::optional<BenchFolder> folder_;
  BenchReport report_;
  size_t total_ = 0;
};

}  // namespace

Reply<BenchReport> perform(const BenchRequest& request, const Hooks& hooks) {
  if (request.resume && request.out.empty()) {
    throw InputError("--continue-from-previous needs the folder of the previous run", "add -o DIR");
  }
  if (request.selection.shard_index >= request.selection.shard_count) {
    refuse("--shard-index must be less than --shard-count, which is {}",
           request.selection.shard_count);
  }
  if (request.baseline && !request.compare.empty())
    refuse("give --baseline or --compare, not both");
  if (request.growth.any() && !request.baseline && request.compare.empty())
    refuse("a limit on growth needs something to compare with: give --baseline or --compare");
  BenchSettings settings = request.settings;
  settings.verify = settings.verify || request.growth.error || !request.given.expected.empty();
  settings.load_program = [&](const auto& file, const BenchCase& each, Runtime& runtime) {
    return load_timed_program(file, each, request, runtime);
  };
  std::vector<BenchCase> cases = gather_cases(request);
  default_backends(cases);
  BenchRun run(request, settings, select_benchmarks(std::move(cases), request.selection));
  const BenchReport& report = run.run(hooks);
  if (report.results.empty() && report.refusals.empty()) {
    warn("the filters and the shard leave no case to run");
    if (settings.verify) return {report, kNotJudged};
  }
  return {report, status_of(report, request)};
}

}  // namespace ulpine
