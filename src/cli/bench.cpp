#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/bench_folder.h"
#include "cli/bench_options.h"
#include "cli/console.h"
#include "cli/each_model.h"
#include "cli/report_option.h"
#include "judge/folders/find_models.h"
#include "tools/bench/compiled_module.h"
#include "tools/bench/fetch/fetch.h"

namespace ulpine {
namespace {

std::string current_commit() {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  FILE* const pipe = popen("git rev-parse --verify --quiet HEAD 2>/dev/null", "r");
  const std::unique_ptr<FILE, int (*)(FILE*)> git(pipe, pclose);
  std::array<char, 128> line{};
  if (!git || std::fgets(line.data(), line.size(), git.get()) == nullptr) return {};
  return std::string(trim(line.data()));
}

std::vector<BenchCase> suite_cases(const std::string& file, const BenchCase& given) {
  if (!given.inputs.values.empty() || !given.inputs.shapes.empty() || !given.inputs.dims.empty() ||
      !given.expected.empty() || !given.function.empty()) {
    refuse("{} is a suite: give inputs, shapes, outputs and functions in its cases", file);
  }
  std::vector<BenchCase> cases = read_suite(file, given);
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

std::vector<BenchCase> gather_cases(const BenchFlags& flags) {
  const BenchCase& given = flags.given;
  std::vector<std::string> values = given.inputs.values;
  values.insert(values.end(), given.expected.begin(), given.expected.end());
  const OtherModels others = given.expected.empty() ? OtherModels::taken : OtherModels::named;
  std::vector<BenchCase> cases;
  for (const std::string& source : choose_models(flags.sources, others, values)) {
    if (!is_url(source) && extension_of(source) == ".toml") {
      std::ranges::move(suite_cases(source, given), std::back_inserter(cases));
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
  }
}

ExitStatus status_of(const BenchReport& report) {
  Report plain{.models = {{}}};
  for (const BenchResult& result : report.results) plain.models[0].trials.push_back(result.trial);
  return report.refusals.empty() ? exit_status(plain) : kBadInput;
}

class BenchRun {
 public:
  BenchRun(const BenchFlags& flags, const BenchSettings& settings, std::vector<BenchCase> cases)
      : flags_(flags), cases_(std::move(cases)), session_(settings) {
    if (!flags.compare.empty()) old_ = read_bench_results(flags.compare);
    if (old_ && old_->environment.processor != session_.environment().processor) {
      print_warning(fmt::format("{} was measured on another processor: {}", flags.compare.string(),
                                old_->environment.processor));
    }
    if (!flags.out.empty()) folder_.emplace(flags.out);
    report_ = {flags.commit ? *flags.commit : current_commit(), session_.environment()};
    for (const BenchCase& each : cases_) total_ += each.backends.size();
    report_.not_run = total_;
  }

  const BenchReport& run() {
    Progress progress;
    for (const BenchCase& each : cases_) {
      for (const BackendSpec& backend : each.backends) {
        progress.show("starting " + to_string(backend));
        if (!flags_.keep_going) session_.prepare(each, backend);
      }
    }
    if (cases_.empty()) record();
    for (const BenchCase& each : cases_) {
      for (const BackendSpec& backend : each.backends) {
        const bool passed = run_one(each, backend, progress);
        --report_.not_run;
        record();
        if (!passed && !flags_.keep_going) return report_;
      }
    }
    return report_;
  }

 private:
  bool run_one(const BenchCase& each, const BackendSpec& backend, Progress& progress) {
    const auto show = [&](std::string_view step) {
      progress.show(fmt::format("[{}/{}] {} {} on {}", total_ - report_.not_run, total_, step,
                                each.name, to_string(backend)));
    };
    try {
      report_.results.push_back(
          session_.run(each, backend,
                       flags_.resume ? folder_->earlier() : std::span<const BenchResult>(), show));
      return !is_finding(report_.results.back().trial.verdict());
    } catch (const std::exception& error) {
      Refusal refusal = refusal_of(error);
      refusal.message = fmt::format("case \"{}\": {}", each.name, refusal.message);
      report_.refusals.push_back({each.name, to_string(backend), refusal});
      return false;
    }
  }

  void record() {
    if (old_) {
      report_.comparison = {flags_.compare, old_->commit,
                            compare_results(old_->results, report_.results)};
    }
    if (folder_) folder_->save(report_);
  }

  const BenchFlags& flags_;
  std::vector<BenchCase> cases_;
  BenchSession session_;
  std::optional<BenchReport> old_;
  std::optional<BenchFolder> folder_;
  BenchReport report_;
  size_t total_ = 0;
};

ExitStatus bench(const BenchFlags& flags) {
  if (flags.resume && flags.out.empty()) {
    throw InputError("--continue-from-previous needs the folder of the previous run", "add -o DIR");
  }
  if (flags.selection.shard_index >= flags.selection.shard_count) {
    refuse("--shard-index must be less than --shard-count, which is {}",
           flags.selection.shard_count);
  }
  BenchSettings settings = flags.settings;
  settings.verify = settings.verify || !flags.given.expected.empty();
  std::vector<BenchCase> cases = gather_cases(flags);
  default_backends(cases);
  BenchRun run(flags, settings, select_benchmarks(std::move(cases), flags.selection));
  const BenchReport& report = run.run();
  print(flags.json ? bench_json(report) : bench_text(report, stdout_style()));
  std::set<std::string> said;
  for (const BenchRefusal& refused : report.refusals) {
    if (said.insert(refused.refusal.message).second) print_refusal(refused.refusal);
  }
  write_page(flags.html, "bench", bench_json(report));
  return status_of(report);
}

}  // namespace

Verb bench_verb() {
  const auto flags = std::make_shared<BenchFlags>();
  return {"bench", "How fast is it, and was the answer right?",
          "  ulpine bench model.onnx -b ort -b iree --verify --random-inputs\n"
          "  ulpine bench suite.toml --verify --keep-going -o results/\n"
          "  ulpine bench net.vmfb --input 2x2xf32=1 --expected-output @y.npy",
          bench_options(*flags), [flags] { return bench(*flags); }};
}

}  // namespace ulpine
