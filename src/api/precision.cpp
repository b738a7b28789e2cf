#include "api/precision.h"

#include <algorithm>
#include <limits>
#include <set>

#include "api/common/program_request.h"
#include "artifacts/folders/folders.h"
#include "artifacts/folders/report_files.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/warnings.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "tools/precision/measure.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

using namespace precision;

// A target, or why there is none.
struct Task {
  std::shared_ptr<const MeasuredModel> target;
  std::vector<BackendSpec> backends;
  std::string lacked;
};

Task make_task(const std::string& source, std::optional<DType> dtype,
               const PrecisionRequest& request) {
  TargetOptions options = request.target;
  options.inputs = request.inputs;
  options.alone = request.method.batch == 1;
  Task task{.backends = request.backends};
  try {
    if (is_program_file(source)) {
      if (task.backends.empty()) task.backends = {parse_spec("torch")};
      options.program = load_measured_program(source, request);
    }
    task.target = std::make_shared<const MeasuredModel>(load_measured(source, dtype, options));
    make_plan(*task.target, request.method);  // refuses before any work is done
    if (task.backends.empty() && !task.target->is_operator && is_saved_case(source)) {
      task.backends = load_case(source, {}, {request.trust}, [](Case& stored) {
                        stored.judging.against.reset();
                      }).backends;
    }
  } catch (const Unsupported& lack) {
    task.target = std::make_shared<const MeasuredModel>(
        MeasuredModel{.name = source, .dtype = dtype.value_or(DType::f32)});
    task.lacked = lack.what();
  }
  if (task.backends.empty())
    task.backends = {parse_spec(needs_framework(task.target->model) ? "torch" : "ort")};
  return task;
}

// One case goes into the folder itself, and each of several into its own.
void save_results(PrecisionReport& report, const fs::path& out, Runtime& runtime) {
  std::vector<Measurement>& results = report.results;
  refill_folder(out, {"precision"}, [&](const fs::path& draft) {
    std::multiset<std::string> taken;
    for (Measurement& result : results) {
      if (!result.worst()) continue;
      const MeasuredModel& target = *result.target;
      std::string name = file_name_for(fmt::format(
          "{}{}-{}-{}", target.is_operator ? lowercase(target.name) : model_name(target.name),
          target.backward ? "-backward" : "", info(target.dtype).short_name,
          to_string(result.asked)));
      if (const size_t count = taken.count(*taken.insert(name)); count > 1)
        name += fmt::format("-{}", count);
      save_worst(result, results.size() == 1 ? draft : draft / name, runtime);
      result.saved = results.size() == 1 ? out : out / name;
    }
    write_file(draft / "precision.json", precision_json(report));
    write_file(draft / "results.csv", precision_csv(results));
    write_file(draft / "profile.csv", profile_csv(results));
  });
}

std::vector<Measurement> measure_all(std::span<const Task> tasks, const PrecisionRequest& request,
                                     Runtime& runtime, const Hooks& hooks) {
  Method method = request.method;
  method.seed = request.seed.value_or(0);
  std::vector<Measurement> results;
  for (const auto& [target, backends, lacked] : tasks) {
    for (const BackendSpec& backend : backends) {
      if (hooks.interrupted()) return results;
      if (!lacked.empty()) {
        results.push_back({target, method, backend, backend, {}, {}, Verdict::unsupported, lacked});
        continue;
      }
      double shown = -1;
      const auto watch = [&](int64_t done, int64_t planned, double seconds) {
        if (seconds > shown + 0.1) {
          shown = seconds;
          hooks.progress(fmt::format("{} on {}: {} of {}", target->name, backend.name,
                                     grouped(done), grouped(planned)));
        }
        return !hooks.interrupted() && seconds < request.seconds.value_or(HUGE_VAL);
      };
      results.push_back(measure(target, backend, method, runtime, watch));
      hold_to(request.allowed, results.back());
    }
  }
  return results;
}

void write_results(PrecisionReport& report, const PrecisionRequest& request, Runtime& runtime) {
  const bool measured = std::ranges::any_of(
      report.results, [](const Measurement& each) { return bool(each.worst()); });
  const auto may_write = [&](const fs::path& path, bool holds_results) {
    if (measured || !holds_results) return true;
    warn("nothing was measured, so {} keeps its earlier results", path.string());
    return false;
  };
  if (request.out && may_write(*request.out, was_filled_with(*request.out, "precision")))
    save_results(report, *request.out, runtime);
  if (request.csv && may_write(*request.csv, fs::is_regular_file(*request.csv)))
    write_csv(*request.csv, precision_csv(report.results));
}

}  // namespace

void require_result_places(const PrecisionRequest& request) {
  if ((request.out && request.out->empty()) || (request.csv && request.csv->empty()))
    refuse("--out and --csv need a name");
  if (request.out && extension_of(*request.out) == ".onnx") {
    throw InputError(fmt::format("--out names a folder, not {}", request.out->string()),
                     "the model is written as DIR/model.onnx");
  }
  if (request.out) require_refillable(*request.out, {"precision"});
  if (request.csv) require_csv_place(*request.csv);
}

Reply<PrecisionReport> perform(const PrecisionRequest& request, const Hooks& hooks) {
  require_result_places(request);
  // The backend gets one core, and the reference works beside it on the others.
  Runtime runtime(request.limits, std::numeric_limits<int>::max());
  runtime.leave_one_core();
  for (const BackendSpec& backend : request.backends) runtime.pool().start(backend);
  std::vector<Task> tasks;
  for (const std::string& source : request.models) {
    if (request.dtypes.empty()) tasks.push_back(make_task(source, std::nullopt, request));
    for (const DType dtype : request.dtypes) tasks.push_back(make_task(source, dtype, request));
  }
  for (const BackendSpec& backend : request.backends) runtime.pool().describe(backend);
  hooks.catch_interrupts();
  Reply<PrecisionReport> reply{
      {runtime.environment(), measure_all(tasks, request, runtime, hooks)}};
  try {
    write_results(reply.report, request, runtime);
  } catch (const InputError&) {
    for (Measurement& result : reply.report.results) result.saved.clear();
    reply.failure = std::current_exception();
  }
  Verdict gravest = hooks.interrupted() ? Verdict::inconclusive : Verdict::ok;
  for (const Measurement& result : reply.report.results)
    gravest = std::max(gravest, result.verdict);
  reply.status = exit_status(gravest);
  return reply;
}

}  // namespace ulpine
