#include "api/run.h"

#include <algorithm>
#include <map>

#include "api/common/each_model.h"
#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/files.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/program/program_subject.h"
#include "ir/types.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "judge/run.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// Inputs from an earlier run must not be left beside outputs that they did not give.
bool saves_inputs(const Case& test_case, const fs::path& folder) {
  const ProgramSubject* program = as_program(*test_case.subject);
  const bool is_module = program != nullptr && program->trace().source.empty();
  return is_module || was_filled_with(folder, "input_") ||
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
                                   const BackendSpec* backend, const RunRequest& request,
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
    trials = run_case(test_case, backend, request.dump_ir, runtime, write);
  });
  for (size_t i = 0; i < count; ++i) {
    trials[i].files = std::move(files[i]);
    if (trials[i].verdict() == Verdict::ok) trials[i].saved = data_set_path(folder, i, count);
  }
  return trials;
}

std::vector<BackendTrial> run_model(const std::string& source, const fs::path& folder,
                                    const RunRequest& request, Runtime& runtime) {
  Case test_case;
  try {
    test_case =
        load_requested(source, request,
                       {.stored_backends = false, .stored_against = false, .takes_programs = true});
  } catch (const Unsupported& lack) {
    Result result = unsupported_result(request.backends, lack.what(), runtime);
    if (request.backends.empty()) result.trials.front().backend = kReference;
    return std::move(result.trials);
  }
  avoid_nan(test_case, runtime);
  if (request.backends.empty()) return run_into(folder, test_case, nullptr, request, runtime);
  std::vector<BackendTrial> trials;
  for (const BackendSpec& backend : request.backends) {
    const fs::path own =
        request.backends.size() == 1 ? folder : folder / file_name_for(to_string(backend));
    std::ranges::move(run_into(own, test_case, &backend, request, runtime),
                      std::back_inserter(trials));
  }
  return trials;
}

void refuse_shared_folders(std::span<const std::string> models, const RunRequest& request) {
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
  for (const BackendSpec& spec : request.backends) {
    claim(file_name_for(to_string(spec)), to_string(spec));
  }
}

}  // namespace

Reply<Report> perform(const RunRequest& request, const Hooks& hooks) {
  if (request.dump_ir && request.backends.empty())
    refuse("--dump-ir needs a backend: name one with -b");
  const std::vector<std::string> models =
      choose_models(request.models, OtherModels::taken, request.inputs.values);
  const bool several = models.size() > 1 || models.front() != request.models.front();
  refuse_shared_folders(models, request);

  Runtime runtime(request.limits, models.size());
  for (const BackendSpec& backend : request.backends) {
    if (request.dump_ir && !runtime.pool().describe(backend).can("dump_ir")) {
      warn("{} has no IR to dump", to_string(backend));
    }
  }
  const Report report = for_each_model(
      models, request.backends, runtime, hooks, [&](const auto& model, const auto& show) {
        show("running");
        return run_model(model, several ? request.out / model_name(model) : request.out, request,
                         runtime);
      });
  return {report, exit_status(report)};
}

}  // namespace ulpine
