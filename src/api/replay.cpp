#include "api/replay.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "api/common/each_model.h"
#include "api/common/known.h"
#include "api/common/model_request.h"
#include "api/common/packed.h"
#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/warnings.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "tools/campaign/program_findings.h"
#include "tools/reduce/own_values.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// A finding that lies in its campaign's folder has its verdict recorded there.
Replayed replay_finding(const ReplayRequest& request, Runtime& runtime) {
  if (!request.target.through) name_unread_files(request.source, {});
  Replayed result = replay_folder(request.source, request.target, runtime);
  if (const std::optional<Finding> finding = recorded_finding(request.source))
    result = {finding->id,  finding->verdict, result.trial,
              finding->ops, finding->passes,  finding->diagnosis};
  return result;
}

void replay_one_test(Store& store, int64_t number, const ReplayRequest& request, Runtime& runtime,
                     ReplayReport& report) {
  std::optional<TestRecord> record = store.test(number);
  if (!record) refuse("{} has no test {}", request.source.string(), number);
  TestMaker maker(store, runtime, request.target.trust());
  if (request.as_listed && !maker.plan().backends.empty()) {
    const std::string listed = to_string(maker.plan().backends.front());
    if (std::exchange(record->backend, listed) != listed) record->outcome.clear();
  }
  if (request.out) {
    Case test_case = rebuild_test(*record, maker.recipe(*record), maker);
    // A saved case names a backend.
    if (request.target.through) test_case.backends = {parse_spec(kDefaultBackend)};
    FolderOwner owner{"replay"};
    if (!record->finding.empty()) {
      owner.backend = test_case.backends.front().name;
      owner.origin = fmt::to_string(record->checksum);
    }
    refill_folder(*request.out, owner, [&](const fs::path& draft) {
      if (!record->is_program()) return save_case(test_case, draft);
      test_case.subject->save(draft / test_case.subject->file_name());
    });
  }
  replay_tests({&*record, 1}, maker, request.target, runtime,
               [&](Replayed result) { report.results.push_back(std::move(result)); });
  report.replayed = 1;
  // A mutant has all the values of its seed.
  if (const Case* seed = maker.seed(); request.out && seed != nullptr) {
    report.results.back().trial.own_values = OwnValues(*seed).in(*seed);
  }
}

// Of many tests, a report keeps only those that fail or did fail. Says whether it was judged.
bool count_test(Replayed result, ReplayReport& report) {
  ++report.replayed;
  const Verdict verdict = result.trial.verdict();
  if (result.was_failure() || verdict > Verdict::overflow || result.fixed() ||
      result.trial.change == Change::regression)
    report.results.push_back(std::move(result));
  return verdict == Verdict::ok || is_finding(verdict);
}

// A stored command is never run.
void require_right_target(const ReplayRequest& request) {
  const std::string source = request.source.string();
  const fs::path campaign = Store::exists_in(source) ? request.source : request.source / "../..";
  const bool of_converter = Store::exists_in(campaign) && !Store(campaign).plan().through.empty() &&
                            (campaign == request.source || !is_saved_case(request.source));
  if (request.target.through && !request.backends.empty()) refuse("give -b or --through, not both");
  if (of_converter && !request.target.through) {
    throw InputError(fmt::format("{} is of a campaign on a converter", source),
                     "give its command, or another's, with --through");
  }
  if (!of_converter && request.target.through) {
    throw InputError(fmt::format("{} is no campaign on a converter, nor a finding in one", source),
                     "ulpine compare DIR --through COMMAND tries any model");
  }
}

// Returns whether any test was judged.
bool replay_all_tests(Store& store, const ReplayRequest& request, Runtime& runtime,
                      const Hooks& hooks, ReplayReport& report) {
  TestMaker maker(store, runtime, request.target.trust());
  bool judged = false;
  for_valid_tests(store, [&](std::span<const TestRecord> tests) {
    replay_tests(tests, maker, request.target, runtime,
                 [&](Replayed result) { judged |= count_test(std::move(result), report); });
    hooks.progress(fmt::format("replayed {} tests", report.replayed));
  });
  return judged;
}

// Returns whether all were run, and any was judged.
bool replay_pack(const ReplayRequest& request, Runtime& runtime, ReplayReport& report) {
  std::vector<BackendSpec> only;
  if (request.target.asked) only = {*request.target.asked};
  const Pack pack(request.source, *request.got, only);
  std::vector<std::vector<Replayed>> results(pack.entries().size());
  run_concurrently(results.size(), runtime.concurrency(), [&](size_t i) {
    const Pack::Entry& entry = pack.entries()[i];
    const Case test_case = load_packed(entry);
    for (RecordedRun& run : pack.runs_of(i, test_case)) {
      const Result result = judge_packed(entry, test_case, std::move(run), runtime, {});
      results[i].push_back(
          {entry.name, entry.was, std::ranges::max(result.trials, {}, &BackendTrial::verdict)});
    }
  });
  const auto not_run = std::ranges::count(
      std::views::join(results), "", [](const Replayed& result) { return result.trial.product; });
  if (not_run > 0) warn("{} of the pack's runs are not in {}", not_run, request.got->string());
  bool judged = false;
  for (Replayed& result : std::views::join(results))
    judged |= count_test(std::move(result), report);
  return judged && not_run == 0;
}

// The status says only whether all could be judged.
Reply<ReplayReport> replay_on_one(const ReplayRequest& request, Runtime& runtime,
                                  const Hooks& hooks) {
  ReplayReport report{request.source};
  ExitStatus status = kAllOk;
  // A case that was saved into a campaign's folder must not hide its findings.
  if (request.got) {
    if (!replay_pack(request, runtime, report)) status = kNotJudged;
  } else if ((request.target.through || is_saved_case(request.source) ||
              program_in(request.source)) &&
             !Store::exists_in(request.source) && !request.test && !request.all_tests) {
    report = {request.source, 1, {replay_finding(request, runtime)}};
  } else if (Store store(request.source); request.test) {
    replay_one_test(store, *request.test, request, runtime, report);
  } else if (request.all_tests) {
    if (!replay_all_tests(store, request, runtime, hooks, report)) status = kNotJudged;
  } else {
    report.results = replay_findings(store, request.target, runtime);
    report.replayed = std::ssize(report.results);
    if (report.results.empty()) {
      warn("there is no finding to replay; --all-tests runs the campaign's tests");
      status = kNotJudged;
    }
    for (const Finding& finding : store.findings()) {
      if (has_folder(store, finding)) continue;
      warn("the folder of finding {} is gone; --test {} runs its first test", finding.id,
           finding.test);
      status = kNotJudged;
    }
  }
  return {std::move(report), status};
}

// Empty unless there are several, and all are of one backend.
std::vector<std::string> versions_of(std::span<const BackendSpec> backends, Runtime& runtime) {
  std::vector<std::string> versions;
  for (const BackendSpec& backend : backends)
    versions.push_back(runtime.pool().describe(backend).version);
  const auto is_alike = [&](const BackendSpec& each) { return each.name == backends[0].name; };
  if (versions.size() < 2 || !std::ranges::all_of(backends, is_alike)) return {};
  // Builds of two commits may give one version, and then their specs tell them apart.
  if (std::set(versions.begin(), versions.end()).size() < versions.size())
    std::ranges::transform(backends, versions.begin(),
                           [](const BackendSpec& each) { return to_string(each); });
  return versions;
}

Reply<ReplayReport> replay_on_each(ReplayRequest request, Runtime& runtime, const Hooks& hooks) {
  if (request.backends.empty()) return replay_on_one(request, runtime, hooks);
  Reply<ReplayReport> all{{request.source}, kAllOk};
  if (!request.got) all.report.versions = versions_of(request.backends, runtime);
  std::vector<std::vector<Replayed>> results;
  for (const BackendSpec& backend : request.backends) {
    request.target.asked = backend;
    Reply<ReplayReport> one = replay_on_one(request, runtime, hooks);
    all.status = graver(all.status, one.status);
    all.report.replayed += one.report.replayed;
    std::ranges::copy(one.report.results, std::back_inserter(all.report.results));
    results.push_back(std::move(one.report.results));
  }
  // Of all tests, those that pass are not kept.
  if (request.all_tests) all.report.versions.clear();
  if (!all.report.versions.empty()) all.report.histories = histories_of(results);
  return all;
}

}  // namespace

Reply<ReplayReport> perform(const ReplayRequest& request, const Hooks& hooks) {
  if (request.test && request.all_tests) refuse("give --test or --all-tests, not both");
  if (request.out && request.out->empty()) refuse("-o needs the name of a folder");
  if (request.out && !request.test) refuse("-o saves one test, so it needs --test");
  if (request.out && (is_saved_case(*request.out) || program_in(*request.out)) &&
      Store::exists_in(*request.out / "../..") &&
      fs::canonical(*request.out).parent_path().filename() == "findings") {
    refuse("{} is a finding of a campaign, which a test would replace", request.out->string());
  }
  if (request.got.has_value() != is_pack(request.source))
    refuse("{} is {}", request.source.string(),
           request.got ? "no pack, so it cannot go with --got"
                       : "a pack, so give its results with --got");
  if (request.got && request.test)
    refuse("--got judges the whole pack, so it cannot go with --test");
  if (!request.got || request.target.through) require_right_target(request);
  if (request.target.baseline && (request.got || request.target.through))
    refuse(
        "--baseline runs a backend beside the one under test, so it cannot go with --got or "
        "--through");
  Runtime runtime(request.limits, cores_of(request.limits));
  KnownBugs known(request.known);
  Reply<ReplayReport> reply = replay_on_each(request, runtime, hooks);
  for (Replayed& result : reply.report.results) {
    known.mark(result.id, result.trial);
    reply.status = graver(reply.status, exit_status(result.trial));
  }
  reply.report.stale = known.stale(false);
  return reply;
}

}  // namespace ulpine
