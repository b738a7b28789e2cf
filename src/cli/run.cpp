#include "judge/run.h"

#include <algorithm>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/each_model.h"
#include "cli/folders.h"
#include "frontends/onnx/model_folder.h"
#include "ir/types.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "views/json.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

struct RunFlags : CommonFlags {
  fs::path out;
  bool dump_ir = false;
};

// Inputs from an earlier run must not be left beside outputs that they did not give.
bool saves_inputs(const Case& test_case, const fs::path& folder) {
  return was_filled_with(folder, "input_") ||
         std::ranges::any_of(test_case.samples, [&](const Sample& sample) {
           return !missing_inputs(test_case.subject->model(), sample.given).empty();
         });
}

// Returns the files as they are named in `folder`.
std::vector<SavedOutput> write_outcome(const Observation& observation, const Graph& graph,
                                       const fs::path& draft, const fs::path& folder) {
  std::vector<SavedOutput> saved;
  if (observation.verdict == Verdict::ok) {
    const auto files = write_values(draft, "output", observation.outputs, graph.outputs);
    for (size_t i = 0; i < files.size(); ++i) {
      saved.push_back(
          {graph.outputs[i].name, describe(observation.outputs[i]), folder / files[i].filename()});
    }
  }
  for (const IrFile& stage : observation.ir) {
    make_directories(draft / "ir");
    write_file(draft / "ir" / fs::path(stage.name).filename(), stage.content);
  }
  return saved;
}

std::vector<BackendTrial> run_into(const fs::path& folder, const Case& test_case,
                                   const BackendSpec* backend, const RunFlags& flags,
                                   Runtime& runtime) {
  const Graph& graph = test_case.subject->graph();
  const size_t count = test_case.samples.size();
  const bool with_inputs = saves_inputs(test_case, folder);
  std::vector<std::vector<SavedOutput>> files(count);
  std::vector<BackendTrial> trials;
  refill_folder(folder, {"run"}, [&](const fs::path& draft) {
    const auto write = [&](size_t i, std::span<const Data> inputs, const Observation& observation) {
      const fs::path set = data_set_path(draft, i, count);
      make_directories(set);
      if (with_inputs) write_values(set, "input", inputs, graph.inputs);
      files[i] = write_outcome(observation, graph, set, data_set_path(folder, i, count));
    };
    trials = run_case(test_case, backend, flags.dump_ir, runtime, write);
  });
  for (size_t i = 0; i < count; ++i) {
    trials[i].files = std::move(files[i]);
    if (trials[i].verdict() == Verdict::ok) trials[i].saved = data_set_path(folder, i, count);
  }
  return trials;
}

std::vector<BackendTrial> run_model(const std::string& source, const fs::path& folder,
                                    const RunFlags& flags, Runtime& runtime) {
  Case test_case;
  try {
    test_case = load_with_flags(source, flags, kNoStoredSpecs);
  } catch (const Unsupported& lack) {
    Result result = unsupported_result(flags.backends, lack.what(), runtime);
    if (flags.backends.empty()) result.trials.front().backend = kReference;
    return std::move(result.trials);
  }
  avoid_nan(test_case, runtime);
  if (flags.backends.empty()) return run_into(folder, test_case, nullptr, flags, runtime);
  std::vector<BackendTrial> trials;
  for (const BackendSpec& backend : flags.backends) {
    const fs::path own =
        flags.backends.size() == 1 ? folder : folder / file_name_for(to_string(backend));
    std::ranges::move(run_into(own, test_case, &backend, flags, runtime),
                      std::back_inserter(trials));
  }
  return trials;
}

void refuse_shared_folders(std::span<const std::string> models, const RunFlags& flags) {
  std::map<std::string, std::string> owners;
  const auto claim = [&](const std::string& folder, const std::string& owner) {
    if (const auto [first, fresh] = owners.emplace(folder, owner); !fresh) {
      throw InputError(
          fmt::format("{} and {} would both be written to {}", first->second, owner, folder),
          "run them one at a time, with different folders");
    }
  };
  for (const std::string& model : models) claim(model_name(model), model);
  owners.clear();
  for (const BackendSpec& spec : flags.backends) {
    claim(file_name_for(to_string(spec)), to_string(spec));
  }
}

ExitStatus run(const RunFlags& flags) {
  if (flags.dump_ir && flags.backends.empty())
    refuse("--dump-ir needs a backend: name one with -b");
  const std::vector<std::string> models =
      choose_models(flags.models, OtherModels::taken, flags.inputs.values);
  const bool several = models.size() > 1 || models.front() != flags.models.front();
  refuse_shared_folders(models, flags);

  Runtime runtime(flags.limits, models.size());
  for (const BackendSpec& backend : flags.backends) {
    if (flags.dump_ir && !runtime.pool().describe(backend).can("dump_ir")) {
      print_warning(fmt::format("{} has no IR to dump", to_string(backend)));
    }
  }
  const Report report =
      for_each_model(models, flags.backends, runtime, [&](const auto& model, const auto& show) {
        show("running");
        return run_model(model, several ? flags.out / model_name(model) : flags.out, flags,
                         runtime);
      });
  print(flags.json ? run_json(report) : run_text(report, stdout_style()));
  return exit_status(report);
}

std::vector<Option> own_options(RunFlags& flags) {
  return {{.names = "-o,--out",
           .value = "DIR",
           .help = "Gets output_N.npy, and input_N.npy if any was generated; with several models "
                   "or backends, in a folder for each",
           .take = [&](const std::string& text) { flags.out = text; },
           .required = true},
          switch_option("--dump-ir", "Also write the compiler's IR, to DIR/ir", flags.dump_ir),
          json_option(flags.json)};
}

}  // namespace

Verb run_verb() {
  const auto flags = std::make_shared<RunFlags>();
  return {"run", "What does the reference, or a backend, give for these inputs?",
          "  ulpine run model.onnx --input x.npy -o exact/\n"
          "  ulpine run model.onnx -b ort --dump-ir -o out/",
          concatenated({model_options(*flags, "the float64 reference"), own_options(*flags),
                        limit_options(flags->limits)}),
          [flags] { return run(*flags); }};
}

}  // namespace ulpine
