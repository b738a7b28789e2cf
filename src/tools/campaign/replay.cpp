#include "tools/campaign/replay.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "judge/baseline.h"
#include "judge/folders/case_io.h"
#include "judge/judge.h"
#include "tools/campaign/converter_tests.h"
#include "tools/campaign/making/configuration.h"
#include "tools/campaign/program_findings.h"

namespace ulpine {
namespace {

void choose_backend(Case& test_case, const std::optional<BackendSpec>& asked) {
  if (!test_case.backends.empty()) {
    test_case.backends = {replay_spec(test_case.backends.front(), asked)};
  } else if (asked) {
    test_case.backends = {*asked};
  }
}

BackendTrial judge_on_target(const Case& test_case, const BackendSpec& recorded,
                             const ReplayTarget& target, Runtime& runtime) {
  if (!target.baseline) return judge_gravest(test_case, runtime);
  std::vector<BackendTrial> trials = judge(test_case, runtime, {.keeps_assessments = true}).trials;
  const BackendSpec baseline = configured_like(recorded, *target.baseline, runtime.pool());
  Trust{target.trusts_all, {*target.baseline}}.require(baseline);
  hold_to_baseline(test_case, baseline, trials, runtime);
  return most_telling(trials);
}

// Its campaign has its backend, and how it was judged.
BackendTrial judge_program(const std::filesystem::path& file, const ReplayTarget& target,
                           Runtime& runtime) {
  if (!target.trusts_all) {
    throw InputError(fmt::format("{} can run any code, so it was not started", file.string()),
                     "if you trust the campaign, add --trust");
  }
  const std::filesystem::path folder = file.parent_path();
  const std::optional<Finding> finding = recorded_finding(folder);
  if (!finding) {
    throw InputError(fmt::format("{} is no finding of a campaign", folder.string()),
                     fmt::format("ulpine check {} judges it", file.string()));
  }
  const BackendSpec recorded = parse_spec(finding->backend);
  const CampaignPlan plan = Store(folder / "../..").plan();
  return judge_on_target(
      load_program_finding(file, replay_spec(recorded, target.asked), plan, runtime), recorded,
      target, runtime);
}

BackendTrial judge_folder(const std::filesystem::path& folder, const ReplayTarget& target,
                          Runtime& runtime) {
  if (target.through) return judge_through(load_plain_case(folder, {}), *target.through, runtime);
  if (!is_saved_case(folder)) {
    if (const auto file = program_in(folder)) return judge_program(*file, target, runtime);
  }
  BackendSpec recorded;
  const Case test_case = load_case(folder, {}, target.trust(), [&](Case& stored) {
    if (!stored.backends.empty()) recorded = stored.backends.front();
    choose_backend(stored, target.asked);
  });
  return judge_on_target(test_case, recorded, target, runtime);
}

}  // namespace

Trust ReplayTarget::trust() const {
  return {trusts_all, asked ? std::vector{*asked} : std::vector<BackendSpec>()};
}

bool Replayed::was_failure() const {
  return was == name_of(Change::old) ||
         std::ranges::any_of(
             std::array{Verdict::wrong, Verdict::error, Verdict::timeout, Verdict::crash},
             [&](Verdict verdict) { return was == name_of(verdict); });
}

BackendSpec replay_spec(const BackendSpec& recorded, const std::optional<BackendSpec>& asked) {
  if (!asked) return recorded;
  BackendSpec spec = *asked;
  if (spec.name != recorded.name) return spec;
  for (const auto& option : recorded.options) {
    if (option.first != "python" && option.first != "lib") spec.options.insert(option);
  }
  return spec;
}

std::optional<Finding> recorded_finding(const std::filesystem::path& folder) {
  std::error_code absent;
  const std::filesystem::path place = weakly_canonical(folder, absent);
  if (const auto campaign = place.parent_path().parent_path(); Store::exists_in(campaign)) {
    for (Finding& finding : Store(campaign).findings()) {
      if (finding.id == place.filename()) return std::move(finding);
    }
  }
  return {};
}

Replayed replay_folder(const std::filesystem::path& folder, const ReplayTarget& target,
                       Runtime& runtime) {
  return {.id = folder.string(), .trial = judge_folder(folder, target, runtime)};
}

bool has_folder(const Store& store, const Finding& finding) {
  const std::filesystem::path folder = store.folder() / finding.path();
  return finding.backend == kConverter ? is_directory(folder)
                                       : is_saved_case(folder) || program_in(folder);
}

std::vector<Replayed> replay_findings(Store& store, const ReplayTarget& target, Runtime& runtime) {
  std::vector<Finding> findings = store.findings();
  std::erase_if(findings, [&](const Finding& finding) { return !has_folder(store, finding); });
  std::vector<Replayed> results(findings.size());
  run_concurrently(findings.size(), runtime.concurrency(), [&](size_t i) {
    results[i] = {findings[i].id,
                  findings[i].verdict,
                  judge_folder(store.folder() / findings[i].path(), target, runtime),
                  findings[i].ops,
                  findings[i].passes,
                  findings[i].diagnosis};
  });
  return results;
}

Case rebuild_test(const TestRecord& record, const TestMaker::Recipe& recipe,
                  const TestMaker& maker) {
  FuzzTest test = maker.make(recipe);
  if (test.record.checksum != record.checksum) {
    throw InputError(fmt::format("test {} was made by another release of ulpine", record.number),
                     "findings are kept whole: replay the campaign without --test or --all-tests");
  }
  if (maker.plan().through.empty()) test.test_case.backends = {parse_spec(record.backend)};
  return test.test_case;
}

void for_valid_tests(Store& store, const std::function<void(std::span<const TestRecord>)>& take) {
  constexpr int64_t kTestsAtOnce = 64;
  for (auto tests = store.tests_from(0, kTestsAtOnce); !tests.empty();) {
    const int64_t next = tests.back().number + 1;
    std::erase_if(tests, [](const TestRecord& test) {
      return test.outcome == "invalid" || test.outcome == "disallowed";
    });
    take(tests);
    tests = store.tests_from(next, kTestsAtOnce);
  }
}

void replay_tests(std::span<const TestRecord> records, TestMaker& maker, const ReplayTarget& target,
                  Runtime& runtime, const std::function<void(Replayed)>& take) {
  std::vector<TestMaker::Recipe> recipes;
  recipes.reserve(records.size());
  for (const TestRecord& record : records) recipes.push_back(maker.recipe(record));
  std::vector<Replayed> results(records.size());
  run_concurrently(records.size(), runtime.concurrency(), [&](size_t i) {
    Case test_case = rebuild_test(records[i], recipes[i], maker);
    results[i] = {fmt::to_string(records[i].number), records[i].outcome};
    if (target.through) {
      results[i].trial = judge_through(test_case, *target.through, runtime);
      return;
    }
    const BackendSpec recorded = test_case.backends.front();
    choose_backend(test_case, target.asked);
    naming(fmt::format("test {}", records[i].number), [&] {
      target.trust().require(test_case.backends.front());
      if (test_case.judging.against) target.trust().require(*test_case.judging.against);
    });
    results[i].trial = judge_on_target(test_case, recorded, target, runtime);
  });
  for (Replayed& result : results) take(std::move(result));
}

}  // namespace ulpine
