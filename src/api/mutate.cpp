#include "api/mutate.h"

#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/warnings.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/find_models.h"
#include "process/process.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

fs::path folder_for(const MutateRequest& request, const MutantPlan& plan) {
  if (request.name.empty()) {
    if (request.out.empty()) refuse("name a folder for the mutants with -o");
    return request.out;
  }
  return (request.out.empty() ? "mutants" : request.out) / file_name_for(request.name) /
         std::to_string(plan.random_seed) / name_of(plan.method);
}

}  // namespace

Reply<MutateReport> perform(const MutateRequest& request, const Hooks& hooks) {
  if (request.models.size() != 1) refuse("name one model, not {}", request.models.size());
  MutateReport report{.model = request.models.front(), .plan = request.plan};
  report.plan.random_seed = request.seed.value_or(0);
  if (!request.backends.empty()) report.backend = to_string(request.backends.front());
  report.folder = folder_for(request, report.plan);

  const Stopwatch clock;
  Runtime runtime(request.limits, 1);
  report.plan.operators = runtime.pool().read_by_all(request.backends).operators;
  name_unread_files(report.model, request.inputs.values);
  Case seed = load_requested(report.model, request, kNoStoredSpecs);
  if (seed.samples.size() > 1) warn("mutants are made for the first set of inputs only");
  seed.samples.resize(1);
  naming(report.model, [&] { exercise_for_mutants(seed, runtime); });
  seed.samples.resize(1);
  require_refillable(report.folder, {"mutate"});
  refill_folder(report.folder, {"mutate"}, [&](const fs::path& draft) {
    report.last = naming(report.model, [&] {
      return write_mutants(seed, report.plan, draft, runtime, [&](int64_t id) {
        hooks.progress(fmt::format("mutant {} of {}", id, report.plan.count));
      });
    });
  });
  report.seconds = clock.seconds();
  return {std::move(report)};
}

}  // namespace ulpine
