#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/each_model.h"
#include "cli/folders.h"
#include "cli/judging_options.h"
#include "cli/report_option.h"
#include "frontends/onnx/model_folder.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "judge/layers.h"
#include "tools/reduce/own_values.h"
#include "views/json.h"
#include "views/junit.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

struct CheckFlags : CommonFlags {
  JudgingFlags judging;
  std::vector<std::string> got;
  bool expected = false;
  bool layers = false;
  std::optional<fs::path> out;
  std::optional<fs::path> junit;
  std::optional<fs::path> known;
  fs::path html;
};

void refuse_conflicts(const CheckFlags& flags, size_t models) {
  const bool got = !flags.got.empty();
  if (got && !flags.backends.empty()) refuse("--got runs no backend, so it cannot go with -b");
  if (got && models > 1) refuse("--got holds the outputs of one model, but {} are named", models);
  if (flags.judging.against && flags.expected)
    refuse("--against and --expected both name the truth");
  if (flags.layers && (got || flags.expected || flags.judging.against)) {
    refuse(
        "--layers holds a backend to the reference, so it cannot go with --got, --expected or "
        "--against");
  }
  if ((got || flags.expected) && flags.samples > 1) {
    refuse("--samples generates inputs, but {} outputs belong to inputs of their own",
           got ? "--got" : "--expected");
  }
}

void refuse_to_generate(const Case& test_case, std::string_view flag, const std::string& source) {
  for (const Sample& sample : test_case.samples) {
    const std::vector<std::string> missing =
        missing_inputs(test_case.subject->model(), sample.given);
    if (missing.empty()) continue;
    throw InputError(fmt::format("{} needs the inputs that those outputs came from, but {} has no "
                                 "value for \"{}\"",
                                 flag, source, fmt::join(missing, "\", \"")),
                     "give each with --input");
  }
}

void use_got(Case& test_case, std::span<const std::string> files, const std::string& source) {
  refuse_to_generate(test_case, "--got", source);
  std::vector<std::vector<Data>> sets = bind_outputs(test_case.subject->model(), files);
  if (sets.size() != test_case.samples.size()) {
    refuse("{} has {} sets of inputs, but --got has outputs for {}", source,
           test_case.samples.size(), sets.size());
  }
  for (size_t i = 0; i < sets.size(); ++i) test_case.samples[i].got = std::move(sets[i]);
  test_case.backends.clear();
}

void use_expected(Case& test_case, const CheckFlags& flags, const std::string& source) {
  expect_stored_outputs(test_case, source);
  refuse_to_generate(test_case, "--expected", source);
  if (!flags.inputs.values.empty() && !numbered_files(data_sets(source).front(), "input").empty()) {
    refuse("the outputs in {} belong to its own inputs, so --expected cannot go with --input",
           source);
  }
  test_case.judging.against.reset();
}

Case make_case(const std::string& source, const CheckFlags& flags) {
  Case test_case = load_with_flags(source, flags,
                                   {.stored_backends = flags.got.empty(),
                                    .stored_against = !flags.expected,
                                    .against = flags.judging.against});
  if (!flags.got.empty()) use_got(test_case, flags.got, source);
  if (test_case.backends.empty() && !test_case.samples.front().got) {
    test_case.backends.push_back(parse_spec(kDefaultBackend));
  }
  if (flags.expected) use_expected(test_case, flags, source);
  apply_judging(flags.judging, test_case);
  return test_case;
}

// One folder for each backend with findings, holding the samples that show them.
void save_findings(const Case& test_case, Result& result, const std::string& source,
                   const fs::path& out) {
  for (const BackendTrial& first : result.trials) {
    if (!is_finding(first.verdict()) || !first.saved.empty()) continue;
    const auto belongs = [&](const BackendTrial& trial) {
      return trial.backend == first.backend && is_finding(trial.verdict());
    };
    const Case part = failing_part(test_case, result, first.backend);
    const Names own_values = OwnValues(part).in(part);
    for (BackendTrial& trial : result.trials) {
      if (belongs(trial)) trial.own_values = own_values;
    }
    Report report{result.environment, {{source}}};
    std::ranges::copy_if(result.trials, std::back_inserter(report.models[0].trials), belongs);
    const std::string name = file_name_for(model_name(source)) + "-" + file_name_for(first.backend);
    const fs::path folder = add_folder(out, name, [&](const fs::path& draft) {
      save_case(part, draft);
      write_file(draft / "result.json", json_without_home(check_json(report)));
    });
    for (BackendTrial& trial : result.trials) {
      if (belongs(trial)) trial.saved = folder;
    }
  }
}

// For each backend, of its gravest sample.
void add_layers(Case test_case, Result& result, Runtime& runtime) {
  test_case.judging.against.reset();
  const size_t samples = test_case.samples.size();
  for (size_t i = 0; i < test_case.backends.size(); ++i) {
    const auto trials = std::span(result.trials).subspan(i * samples, samples);
    const auto gravest = std::ranges::max_element(trials, {}, &BackendTrial::verdict);
    if (gravest->verdict() == Verdict::unsupported) continue;
    const Sample& sample = test_case.samples[gravest - trials.begin()];
    gravest->layers = judge_layers(test_case, sample, test_case.backends[i], runtime);
  }
}

// Those that the flags ask for. A saved case may name others.
std::vector<BackendSpec> named_backends(const CheckFlags& flags) {
  if (flags.backends.empty() && flags.got.empty()) return {parse_spec(kDefaultBackend)};
  return flags.backends;
}

std::vector<BackendTrial> check_model(const std::string& source, const CheckFlags& flags,
                                      Runtime& runtime, Gallery& gallery, const ShowStep& show) {
  Case test_case;
  try {
    test_case = make_case(source, flags);
  } catch (const Unsupported& lack) {
    return unsupported_result(named_backends(flags), lack.what(), runtime).trials;
  }
  const auto on_sample = [&](size_t index) {
    const size_t count = test_case.samples.size();
    show(count > 1 ? fmt::format("checking sample {} of {}", index + 1, count) : "checking");
  };
  Result result = exercise_and_judge(
      test_case, runtime, {.on_sample = on_sample, .keeps_assessments = !flags.html.empty()});
  if (flags.out) save_findings(test_case, result, source, *flags.out);
  if (flags.layers) {
    show("checking the layers");
    add_layers(test_case, result, runtime);
  }
  if (!flags.html.empty()) {
    show("drawing the errors");
    gallery.add(source, test_case, result.trials, runtime);
  }
  return std::move(result.trials);
}

void apply_known(std::vector<KnownEntry> entries, Report& report) {
  for (ModelReport& model : report.models) {
    for (BackendTrial& trial : model.trials) mark_known(entries, model.model, trial);
  }
  std::erase_if(entries, [](const KnownEntry& entry) { return entry.matched; });
  report.unmatched_known = std::move(entries);
}

ExitStatus check(const CheckFlags& flags) {
  std::vector<std::string> values = flags.inputs.values;
  values.insert(values.end(), flags.got.begin(), flags.got.end());
  const bool has_outputs = flags.expected || !flags.got.empty();
  const std::vector<std::string> models =
      choose_models(flags.models, has_outputs ? OtherModels::named : OtherModels::taken, values);
  refuse_conflicts(flags, models.size());
  std::vector<KnownEntry> known;
  if (flags.known) known = read_known(*flags.known);
  if (flags.junit) require_junit_place(*flags.junit);
  if (flags.out) make_directories(*flags.out);

  Runtime runtime(flags.limits, models.size());
  std::vector<BackendSpec> backends = named_backends(flags);
  if (flags.judging.against) backends.push_back(*flags.judging.against);
  Gallery gallery;
  Report report =
      for_each_model(models, backends, runtime, [&](const auto& model, const auto& show) {
        return check_model(model, flags, runtime, gallery, show);
      });
  report.known_file = flags.known.value_or("");
  apply_known(std::move(known), report);
  if (!flags.expected) report.repeated = words_to_repeat(flags);

  print(flags.json ? check_json(report) : check_text(report, stdout_style()));
  if (flags.junit) write_junit(*flags.junit, junit_xml(report));
  if (!flags.html.empty()) write_page(flags.html, "check", check_json(report), gallery.extras());
  return exit_status(report);
}

std::vector<Option> own_options(CheckFlags& flags) {
  using Text = const std::string&;
  return {list_option("--got", "[NAME=]FILE",
                      "Judge outputs saved elsewhere, one for each output, and run no backend",
                      flags.got),
          switch_option("--expected", "Compare with the outputs that the folder stores",
                        flags.expected),
          switch_option("--layers", "Also print each node's error beside what rounding explains",
                        flags.layers),
          {"--known", "FILE", "Accepted deviations, which do not fail the run",
           [&](Text text) { flags.known = text; }},
          {"--junit", "FILE", "Also write a JUnit report", [&](Text text) { flags.junit = text; }},
          {"-o,--out", "DIR", "Save each finding there, as a folder that check accepts",
           [&](Text text) { flags.out = text; }},
          html_option(flags.html),
          json_option(flags.json)};
}

}  // namespace

Verb check_verb() {
  const auto flags = std::make_shared<CheckFlags>();
  return {
      "check", "Does this backend compute this model correctly?",
      "  ulpine check model.onnx\n"
      "  ulpine check model.onnx -b ort -b tvm --dim batch=4 --samples 10\n"
      "  ulpine check model.onnx --input x.npy --got y_from_phone.npy\n"
      "  ulpine check models/ --known known.txt --junit report.xml",
      concatenated({worth_repeating(model_options(*flags, kDefaultBackend), *flags),
                    own_options(*flags), worth_repeating(judging_options(flags->judging), *flags),
                    worth_repeating(limit_options(flags->limits), *flags)}),
      [flags] { return check(*flags); }};
}

}  // namespace ulpine
