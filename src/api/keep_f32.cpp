#include "api/precision.h"
#include "artifacts/folders/folders.h"
#include "artifacts/folders/report_files.h"
#include "base/error.h"
#include "base/files.h"
#include "base/warnings.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/case_io.h"
#include "judge/folders/find_models.h"
#include "process/process.h"
#include "tools/precision/spelling.h"

namespace ulpine {

Reply<MixedReport> perform_keep_f32(const PrecisionRequest& request, const Hooks& hooks) {
  using namespace precision;
  require_result_places(request);
  const bool of_pair = request.models.size() == 2;
  if (request.models.size() > 2 || request.dtypes.size() > (of_pair ? 0 : 1))
    refuse("--keep-f32 takes one model and one type, or a model and its quantised form");
  const DType dtype = request.dtypes.empty() ? DType::f16 : request.dtypes.front();
  if (size_of(dtype) != 2) refuse("--keep-f32 needs --dtype f16 or bf16");
  MixedReport report{.model = request.models.front()};
  if (of_pair) report.quantised = request.models.back();
  if (names_operator(report.model) && read_operator(report.model)) {
    refuse("--keep-f32 is for a model, and {} is an operator", report.model);
  }
  std::vector<std::string> read = request.inputs.values;
  if (of_pair) read.push_back(report.quantised);
  name_unread_files(report.model, read);
  Case target = load_plain_case(report.model, request.inputs);
  target.backends = request.backends;
  target.judging.seed = request.seed.value_or(0);
  Runtime runtime(request.limits, 1);
  for (const BackendSpec& backend : request.backends) runtime.pool().describe(backend);
  exercise(target, runtime);
  for (const std::string& route : target.unreached)
    warn("not tested, as no inputs were found that reach it: {}", route);
  const Stopwatch clock;
  const int64_t samples = request.samples != 0 ? request.samples : kUsualSamples;
  if (of_pair) {
    report.result = keep_float(target, *load_subject(model_file(report.quantised)),
                               {report.model, report.quantised}, request.max_error, samples,
                               runtime, hooks.progress);
  } else {
    report.result = naming(report.model, [&] {
      return keep_f32(target, dtype, request.max_error, samples, runtime, hooks.progress);
    });
  }
  report.seconds = clock.seconds();
  const MixedPrecision& result = report.result;
  if (request.out && result.met()) {
    refill_folder(*request.out, {"precision"}, [&](const std::filesystem::path& draft) {
      save_model(result.model, draft / "model.onnx");
      write_values(draft, "input", result.inputs, result.model.graph.inputs);
      write_values(draft, "output", result.exact, result.model.graph.outputs);
      write_file(draft / "nodes.csv", mixed_csv(report));
      report.saved = *request.out / "model.onnx";
      write_file(draft / "precision.json", mixed_json(report));
    });
  }
  if (request.csv) write_csv(*request.csv, mixed_csv(report));
  Verdict gravest = result.met() ? Verdict::ok : Verdict::wrong;
  for (const BackendError& run : result.backends) gravest = std::max(gravest, run.verdict);
  return {std::move(report), exit_status(gravest)};
}

}  // namespace ulpine
