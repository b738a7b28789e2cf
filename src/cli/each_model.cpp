#include "cli/each_model.h"

#include <atomic>
#include <system_error>

#include "base/error.h"
#include "base/ulimits.h"
#include "base/url.h"
#include "cli/console.h"

namespace ulpine {
namespace {

Refusal refusal_naming(const std::exception& error, const std::string& model) {
  Refusal refusal = refusal_of(error);
  if (refusal.message.find(model) == std::string::npos) refusal.message.insert(0, model + ": ");
  return refusal;
}

}  // namespace

Refusal refusal_of(const std::exception& error) {
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  const std::string message = no_memory ? "out of memory" : without_url_secrets(error.what());
  if (const std::string limit = ulimit_behind(message); !limit.empty()) {
    return {message, limit + ", which is too little for this; raise it"};
  }
  if (const auto* bad_input = dynamic_cast<const InputError*>(&error)) {
    return {message, without_url_secrets(bad_input->hint())};
  }
  if (no_memory) return {message, "use smaller inputs, or fewer --jobs"};
  if (dynamic_cast<const std::system_error*>(&error) != nullptr) return {message};
  return {message, "this is probably a bug in ulpine; please report it"};
}

Report for_each_model(std::span<const std::string> models, std::span<const BackendSpec> backends,
                      Runtime& runtime, const ModelTask& task) {
  Progress progress;
  for (const BackendSpec& backend : backends) {
    progress.show("starting " + to_string(backend));
    if (runtime.owns_machine()) runtime.pool().start(backend);
  }
  // A bad spec is said once. With one model, it is loaded while the workers start.
  if (models.size() > 1) {
    for (const BackendSpec& backend : backends) runtime.pool().describe(backend);
  }

  Report report{runtime.environment(), std::vector<ModelReport>(models.size())};
  std::atomic<size_t> done = 0;
  run_concurrently(models.size(), runtime.concurrency(), [&](size_t index) {
    const std::string& model = report.models[index].model = shown_url(models[index]);
    const ShowStep show = [&](std::string_view step) {
      const std::string count = fmt::format("[{}/{}] ", done.load(), models.size());
      progress.show(fmt::format("{}{}: {}", models.size() > 1 ? count : "", step, model));
    };
    try {
      show("loading");
      report.models[index].trials = task(models[index], show);
    } catch (const std::exception& error) {
      report.models[index].refusal = refusal_naming(error, model);
    }
    ++done;
  });
  for (const ModelReport& model : report.models) {
    if (model.refusal) print_refusal(*model.refusal);
  }
  return report;
}

ExitStatus exit_status(const Report& report) {
  ExitStatus status = kAllOk;
  for (const ModelReport& model : report.models) {
    if (model.refusal) return kBadInput;
    for (const BackendTrial& trial : model.trials) {
      if (trial.known || trial.verdict() == Verdict::ok || status == kFinding) continue;
      status = is_finding(trial.verdict()) ? kFinding : kNotJudged;
    }
  }
  return status;
}

}  // namespace ulpine
