#include "api/check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "api/common/each_model.h"
#include "api/common/illustrations.h"
#include "api/common/known.h"
#include "api/common/packed.h"
#include "api/common/program_request.h"
#include "api/compare.h"
#include "artifacts/folders/folders.h"
#include "backend/installed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "judge/baseline.h"
#include "judge/decode/decode.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "judge/layers.h"
#include "tools/campaign/output_diff.h"
#include "tools/reduce/own_values.h"
#include "views/json/json.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

void refuse_conflicts(const CheckRequest& request, size_t models) {
  const bool got = !request.got.empty();
  if (got && !request.backends.empty()) refuse("--got runs no backend, so it cannot go with -b");
  if (got && models > 1) refuse("--got holds the outputs of one model, but {} are named", models);
  if (request.judging.against && request.expected)
    refuse("--against and --expected both name the truth");
  if (request.layers && (request.expected || request.judging.against)) {
    refuse("--layers holds values to the reference, so it cannot go with --expected or --against");
  }
  if (request.decode && (got || request.expected || request.samples > 1)) {
    refuse(
        "--decode makes each step from a backend's last, so it cannot go with --got, --expected "
        "or --samples");
  }
  if (!request.decode && !request.states.empty()) refuse("--state needs --decode");
  if ((got || request.expected) && request.samples > 1) {
    refuse("--samples generates inputs, but {} outputs belong to inputs of their own",
           got ? "--got" : "--expected");
  }
}

void use_expected(Case& test_case, const CheckRequest& request, const std::string& source) {
  expect_stored_outputs(test_case, source);
  refuse_to_generate(test_case, "--expected", source);
  if (!request.inputs.values.empty() &&
      !numbered_files(data_sets(source).front(), "input").empty()) {
    refuse("the outputs in {} belong to its own inputs, so --expected cannot go with --input",
           source);
  }
  test_case.judging.against.reset();
}

Case make_case(const std::string& source, const CheckRequest& request) {
  if (is_program_file(source) &&
      (!request.got.empty() || request.expected || request.layers || request.decode)) {
    refuse("{} is a program, so it cannot go with --got, --expected, --layers or --decode", source);
  }
  Case test_case = load_requested(source, request,
                                  {.stored_backends = request.got.empty(),
                                   .stored_against = !request.expected,
                                   .against = request.judging.against,
                                   .takes_programs = true});
  if (!request.got.empty()) use_got(test_case, request.got, source);
  if (test_case.backends.empty() && !test_case.samples.front().got) {
    test_case.backends.push_back(parse_spec(kDefaultBackend));
  }
  if (request.expected) use_expected(test_case, request, source);
  apply_judging(request.judging, test_case);
  return test_case;
}

// What the models of one command have in common. Any thread may use it.
struct Collected {
  explicit Collected(Runtime& runtime) : mutant_lists(runtime) {}

  Gallery gallery;
  SavedMutantLists mutant_lists;
  std::mutex mutex;  // for the next
  std::vector<fs::path> saved_mutants;
};

// One folder for each backend with findings, holding the samples that show them.
void save_findings(const Case& test_case, Result& result, const std::string& source,
                   const fs::path& out, Runtime& runtime, Collected& collected) {
  for (const BackendTrial& first : result.trials) {
    if (!is_finding(first.verdict()) || !first.saved.empty()) continue;
    const auto belongs = [&](const BackendTrial& trial) {
      return trial.backend == first.backend && is_finding(trial.verdict());
    };
    const Case part = failing_part(test_case, result, first.backend, runtime);
    const bool is_program = as_program(*part.subject) != nullptr;
    const Names own_values =
        is_program ? Names{part.subject->file_name()} : OwnValues(part).in(part);
    for (BackendTrial& trial : result.trials) {
      if (belongs(trial)) trial.own_values = own_values;
    }
    Report report{result.environment, {{source}}};
    std::ranges::copy_if(result.trials, std::back_inserter(report.models[0].trials), belongs);
    const std::string name = file_name_for(model_name(source)) + "-" + file_name_for(first.backend);
    const std::scoped_lock lock(collected.mutex);
    const fs::path folder = add_folder(out, name, [&](const fs::path& draft) {
      if (is_program) {
        part.subject->save(draft / part.subject->file_name());
      } else {
        save_case(part, draft, &collected.saved_mutants);
      }
      write_file(draft / "result.json", json_without_home(check_json(report)));
    });
    if (part.lineage) collected.saved_mutants.push_back(folder);
    for (BackendTrial& trial : result.trials) {
      if (belongs(trial)) trial.saved = folder;
    }
  }
}

// For each backend, of its gravest sample.
void add_layers(Case test_case, Result& result, Runtime& runtime) {
  test_case.judging.against.reset();
  const size_t samples = test_case.samples.size();
  for (size_t i = 0; i < std::max<size_t>(test_case.backends.size(), 1); ++i) {
    const auto trials = std::span(result.trials).subspan(i * samples, samples);
    const auto gravest = std::ranges::max_element(trials, {}, &BackendTrial::verdict);
    if (gravest->verdict() == Verdict::unsupported) continue;
    const Sample& sample = test_case.samples[gravest - trials.begin()];
    test_case.judging.platform = gravest->platform;
    gravest->layers = test_case.backends.empty()
                          ? judge_given_layers(test_case, sample, *gravest, runtime)
                          : judge_layers(test_case, sample, test_case.backends[i], runtime);
  }
}

// Those that the request asks for. A saved case may name others.
std::vector<BackendSpec> named_backends(const CheckRequest& request,
                                        std::span<const std::string> models) {
  if (!request.backends.empty() || !request.got.empty()) return request.backends;
  if (std::ranges::all_of(models, is_program_file)) return {default_backend_of(models.front())};
  return {parse_spec(kDefaultBackend)};
}

// With all that the request asks for beyond the verdicts.
std::vector<BackendTrial> completed(const Case& test_case, Result result, const std::string& source,
                                    const CheckRequest& request, Runtime& runtime,
                                    Collected& collected, const ShowStep& show) {
  if (request.baseline) {
    show("checking the baseline");
    hold_to_baseline(test_case, *request.baseline, result.trials, runtime);
  }
  if (request.out) save_findings(test_case, result, source, *request.out, runtime, collected);
  if (request.layers) {
    show("checking the layers");
    add_layers(test_case, result, runtime);
  }
  if (request.illustrated) {
    show("drawing the errors");
    collected.gallery.add(source, test_case, result.trials, runtime);
  }
  for (const BackendTrial& trial : result.trials) {
    if (trial.product == "onnxruntime" && request.got.empty())
      warn_of_other_runtime(parse_spec(trial.backend), trial.version);
  }
  return std::move(result.trials);
}

std::vector<BackendTrial> check_model(const std::string& source, const CheckRequest& request,
                                      Runtime& runtime, Collected& collected,
                                      const ShowStep& show) {
  Case test_case;
  try {
    test_case = make_case(source, request);
  } catch (const Unsupported& lack) {
    return unsupported_result(named_backends(request, std::span(&source, 1)), lack.what(), runtime)
        .trials;
  }
  JudgeOptions options{.explains = true, .keeps_assessments = request.illustrated};
  if (request.decode) {
    const Decoder decoder =
        naming(source, [&] { return Decoder(test_case.subject->model(), request.states); });
    options.on_sample = [&](size_t step) { show(fmt::format("checking step {}", step)); };
    std::vector<BackendTrial> trials;
    for (const BackendSpec& backend : test_case.backends) {
      auto [steps, result] = decode(test_case, backend, decoder, *request.decode, runtime, options);
      std::ranges::move(
          completed(steps, std::move(result), source, request, runtime, collected, show),
          std::back_inserter(trials));
    }
    return trials;
  }
  std::optional<Observation> first;  // of the first backend, on the first sample
  if (request.out && test_case.lineage && !test_case.backends.empty()) {
    options.on_observation = [&](size_t, const Observation& seen) {
      if (!first) first = seen;
    };
  }
  options.on_sample = [&](size_t index) {
    if (index == 0) first.reset();
    const size_t count = test_case.samples.size();
    show(count > 1 ? fmt::format("checking sample {} of {}", index + 1, count) : "checking");
  };
  Result result = exercise_and_judge(test_case, runtime, options);
  if (first) collected.mutant_lists.add(source, test_case, *first);
  std::vector<BackendTrial> trials =
      completed(test_case, std::move(result), source, request, runtime, collected, show);
  if (is_program_file(source) && test_case.samples.front().got)
    trials.push_back(judge_export(test_case, runtime));
  return trials;
}

std::vector<BackendTrial> check_packed(const Pack& pack, size_t entry, const CheckRequest& request,
                                       Runtime& runtime, Collected& collected,
                                       const ShowStep& show) {
  const std::string& source = pack.entries()[entry].folder;
  Case test_case = load_packed(pack.entries()[entry], request.seed);
  apply_judging(request.judging, test_case);
  std::vector<BackendTrial> trials;
  for (RecordedRun& run : pack.runs_of(entry, test_case)) {
    Result result = judge_packed(pack.entries()[entry], test_case, std::move(run), runtime,
                                 {.explains = true, .keeps_assessments = request.illustrated});
    std::ranges::move(
        completed(test_case, std::move(result), source, request, runtime, collected, show),
        std::back_inserter(trials));
  }
  return trials;
}

// A damaged installation would make every failure old. So if it gave no outputs at all, it excuses
// only what fails as it does, or what it lacks.
ExitStatus status_of_baseline(const Report& report, const BackendSpec& baseline) {
  ExitStatus status = kAllOk;
  for (const ModelReport& model : report.models) {
    for (const BackendTrial& trial : model.trials) {
      if (trial.baseline == Verdict::unsupported) continue;
      if (trial.baseline <= Verdict::wrong) return kAllOk;
      if (trial.change == Change::old && trial.baseline != trial.verdict()) status = kNotJudged;
    }
  }
  warn("the baseline {} gave no outputs, so nothing could be a regression", to_string(baseline));
  return status;
}

std::optional<Pack> pack_in(const CheckRequest& request) {
  const auto folder = std::ranges::find_if(request.models, is_pack);
  if (folder == request.models.end()) return {};
  if (request.models.size() > 1 || request.got.size() != 1) {
    throw InputError(
        fmt::format("{} is a pack, which is judged by itself and by one --got", *folder),
        "its run.py writes that file; to run the cases here, name its folder cases");
  }
  const InputOptions& inputs = request.inputs;
  if (request.expected || request.layers || request.decode || request.baseline ||
      request.judging.against || request.samples != 0 || !inputs.values.empty() ||
      !inputs.shapes.empty() || !inputs.dims.empty()) {
    refuse("{} has been run, so it takes no flag that needs other inputs or further runs", *folder);
  }
  return Pack(*folder, request.got.front(), request.backends);
}

// A sample of GraphNet is code, so one that is not named runs only with --programs.
std::vector<std::string> with_samples(const CheckRequest& request) {
  std::vector<std::string> named;
  for (const std::string& model : request.models) {
    const auto samples = is_program_file(model) ? Names() : find_samples(model);
    if (request.programs) named.insert(named.end(), samples.begin(), samples.end());
    if (samples.empty() || find_models(std::span(&model, 1)) != Names{model}) {
      named.push_back(model);
      if (!request.programs && !samples.empty())
        warn("{} has samples of GraphNet too, which --programs runs", model);
    } else if (!request.programs) {
      throw InputError(fmt::format("{} holds samples of GraphNet, which are code", model),
                       "if you trust them, --programs runs them all");
    }
  }
  return named;
}

std::vector<std::string> models_in(const CheckRequest& request, const std::optional<Pack>& pack) {
  std::vector<std::string> models;
  if (pack) {
    std::ranges::transform(pack->entries(), std::back_inserter(models), &Pack::Entry::folder);
    return models;
  }
  std::vector<std::string> values = request.inputs.values;
  values.insert(values.end(), request.got.begin(), request.got.end());
  const bool has_outputs = request.expected || !request.got.empty();
  models = choose_models(with_samples(request),
                         has_outputs ? OtherModels::named : OtherModels::taken, values);
  refuse_conflicts(request, models.size());
  return models;
}

}  // namespace

Reply<Report> perform(const CheckRequest& request, const Hooks& hooks) {
  const std::optional<Pack> pack = pack_in(request);
  const std::vector<std::string> models = models_in(request, pack);
  Runtime runtime(request.limits, models.size());
  KnownBugs known(request.known);
  if (request.out) make_directories(*request.out);

  std::vector<BackendSpec> backends =
      pack ? std::vector<BackendSpec>() : named_backends(request, models);
  if (request.judging.against) backends.push_back(*request.judging.against);
  if (request.baseline) backends.push_back(*request.baseline);
  Collected collected(runtime);
  Report report =
      for_each_model(models, backends, runtime, hooks, [&](const auto& model, const auto& show) {
        if (pack)
          return check_packed(*pack, std::ranges::find(models, model) - models.begin(), request,
                              runtime, collected, show);
        return check_model(model, request, runtime, collected, show);
      });
  if (request.out && std::ranges::any_of(request.models,
                                         [](const auto& name) { return fs::is_directory(name); })) {
    collected.mutant_lists.write(
        [&](const std::string& name) { return free_path(*request.out / name); });
  }
  report.look_like_versions = !pack && look_like_versions(models);
  for (ModelReport& model : report.models) {
    for (BackendTrial& trial : model.trials) known.mark(model.model, trial);
  }
  report.has_known = !request.known.empty();
  report.unmatched_known = known.stale(true);
  ExitStatus status = exit_status(report);
  if (request.baseline && status != kBadInput)
    status = graver(status, status_of_baseline(report, *request.baseline));
  return {std::move(report), status, collected.gallery.extras()};
}

}  // namespace ulpine
