#include "tools/campaign/replay.h"

#include <limits>
#include <memory>

#include "base/error.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/report_option.h"
#include "cli/values.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "tools/reduce/own_values.h"
#include "views/json.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTestsAtOnce = 64;

struct ReplayFlags {
  fs::path source;
  ReplayTarget target;
  std::optional<int64_t> test;
  bool all_tests = false;
  std::optional<fs::path> out;
  fs::path html;
  Limits limits;
  bool json = false;
};

// A finding that lies in its campaign's folder has its verdict recorded there.
Replayed replay_finding(const ReplayFlags& flags, Runtime& runtime) {
  name_unread_files(flags.source, {});
  Replayed result = replay_folder(flags.source, flags.target, runtime);
  const fs::path folder = fs::canonical(flags.source);
  if (const fs::path campaign = folder.parent_path().parent_path(); Store::exists_in(campaign)) {
    for (const Finding& finding : Store(campaign).findings()) {
      if (finding.id == folder.filename()) result = {finding.id, finding.verdict, result.trial};
    }
  }
  return result;
}

void replay_one_test(Store& store, int64_t number, const ReplayFlags& flags, Runtime& runtime,
                     ReplayReport& report) {
  const std::optional<TestRecord> record = store.test(number);
  if (!record) refuse("{} has no test {}", flags.source.string(), number);
  TestMaker maker(store, runtime, flags.target.trust());
  if (flags.out) {
    const Case test_case = rebuild_test(*record, maker.recipe(*record), maker);
    FolderOwner owner{"replay"};
    if (!record->finding.empty()) {
      owner.backend = test_case.backends.front().name;
      owner.origin = fmt::to_string(record->checksum);
    }
    refill_folder(*flags.out, owner, [&](const fs::path& draft) { save_case(test_case, draft); });
  }
  replay_tests({&*record, 1}, maker, flags.target, runtime,
               [&](Replayed result) { report.results.push_back(std::move(result)); });
  report.replayed = 1;
  // A mutant has all the values of its seed.
  if (const Case* seed = maker.seed(); flags.out && seed != nullptr) {
    report.results.back().trial.own_values = OwnValues(*seed).in(*seed);
  }
}

// Returns whether any test was judged.
bool replay_all_tests(Store& store, const ReplayFlags& flags, Runtime& runtime,
                      ReplayReport& report) {
  TestMaker maker(store, runtime, flags.target.trust());
  Progress progress;
  bool judged = false;
  for (auto tests = store.tests_from(0, kTestsAtOnce); !tests.empty();) {
    const int64_t next = tests.back().number + 1;
    std::erase_if(tests, [](const TestRecord& test) {
      return test.outcome == "invalid" || test.outcome == "disallowed";
    });
    replay_tests(tests, maker, flags.target, runtime, [&](Replayed result) {
      ++report.replayed;
      judged |= result.trial.verdict() == Verdict::ok || is_finding(result.trial.verdict());
      if (result.was_failure() || result.trial.verdict() > Verdict::overflow)
        report.results.push_back(std::move(result));
    });
    progress.show(fmt::format("replayed {} tests", report.replayed));
    tests = store.tests_from(next, kTestsAtOnce);
  }
  return judged;
}

ExitStatus replay(const ReplayFlags& flags) {
  if (flags.test && flags.all_tests) refuse("give --test or --all-tests, not both");
  if (flags.out && flags.out->empty()) refuse("-o needs the name of a folder");
  if (flags.out && !flags.test) refuse("-o saves one test, so it needs --test");
  if (flags.out && is_saved_case(*flags.out) && Store::exists_in(*flags.out / "../..") &&
      fs::canonical(*flags.out).parent_path().filename() == "findings") {
    refuse("{} is a finding of a campaign, which a test would replace", flags.out->string());
  }
  Runtime runtime(flags.limits, flags.limits.jobs > 0 ? flags.limits.jobs : available_cores());
  if (flags.target.asked) runtime.pool().describe(*flags.target.asked);
  ReplayReport report{flags.source};
  ExitStatus status = kAllOk;
  // A case that was saved into a campaign's folder must not hide its findings.
  if (is_saved_case(flags.source) && !Store::exists_in(flags.source) && !flags.test &&
      !flags.all_tests) {
    report = {flags.source, 1, {replay_finding(flags, runtime)}};
  } else if (Store store(flags.source); flags.test) {
    replay_one_test(store, *flags.test, flags, runtime, report);
  } else if (flags.all_tests) {
    if (!replay_all_tests(store, flags, runtime, report)) status = kNotJudged;
  } else {
    report.results = replay_findings(store, flags.target, runtime);
    report.replayed = std::ssize(report.results);
    if (report.results.empty()) {
      print_warning("there is no finding to replay; --all-tests runs the campaign's tests");
      status = kNotJudged;
    }
    for (const Finding& finding : store.findings()) {
      if (is_saved_case(store.folder() / finding.path())) continue;
      print_warning(fmt::format("the folder of finding {} is gone; --test {} runs its first test",
                                finding.id, finding.test));
      status = kNotJudged;
    }
  }
  print(flags.json ? replay_json(report) : replay_text(report, stdout_style()));
  write_page(flags.html, "replay", replay_json(report));

  for (const Replayed& result : report.results) {
    if (is_finding(result.trial.verdict())) return kFinding;
    if (result.trial.verdict() != Verdict::ok) status = kNotJudged;
  }
  return status;
}

std::vector<Option> own_options(ReplayFlags& flags) {
  using Text = const std::string&;
  constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
  return {{.names = "DIR",
           .value = "DIR",
           .help = "A campaign, or one of its findings",
           .take = [&](Text text) { flags.source = text; },
           .required = true},
          {"-b,--backend", "SPEC", "Another backend or version. Default: the recorded one",
           [&](Text text) { flags.target.asked = parse_spec(text); }},
          {"--test", "K", "Only that test of the campaign, counted from 0",
           [&](Text text) { flags.test = parse_whole_number(text, 0, kLargest); }},
          {"--err-model-id", "ID", "As --test, by the mutant's id in output_diff.txt",
           [&](Text text) { flags.test = parse_whole_number(text, 1, kLargest) - 1; }},
          switch_option("--all-tests", "Every test, and not only the findings", flags.all_tests),
          {"-o,--out", "DIR", "Save that one test, as a folder that check and reduce accept",
           [&](Text text) { flags.out = text; }},
          trust_option(flags.target.trusts_all),
          html_option(flags.html),
          json_option(flags.json)};
}

}  // namespace

Verb replay_verb() {
  const auto flags = std::make_shared<ReplayFlags>();
  return {"replay", "Run a campaign's findings or tests again, and say what is fixed",
          "  ulpine replay campaign -b ort:python=~/nightly/bin/python\n"
          "  ulpine replay campaign --test 1234 -o case",
          concatenated({own_options(*flags), limit_options(flags->limits)}),
          [flags] { return replay(*flags); }};
}

}  // namespace ulpine
