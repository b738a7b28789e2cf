#include "api/common/program_request.h"

#include <algorithm>

#include "backend/launch.h"
#include "base/error.h"
#include "judge/judge.h"
#include "process/installation.h"

namespace ulpine {
namespace {

// The Python of the first backend that runs programs traces too.
TracerSetup tracer_setup(const std::string& source, const ModelRequest& request) {
  const InputOptions& inputs = request.inputs;
  if (!inputs.values.empty() || !inputs.shapes.empty() || !inputs.dims.empty() ||
      request.samples > 1) {
    throw InputError(
        fmt::format("{} makes its own inputs, so it cannot go with --input, --shape, --dim or "
                    "--samples",
                    source),
        "inputs() may return a list of calls, and --seed changes what it draws");
  }
  const auto own = std::ranges::find_if(request.backends, runs_programs);
  std::vector<std::string> command =
      python_command(own != request.backends.end() ? *own : parse_spec("torch"));
  command.push_back(own_file("share/ulpine/workers/trace_torch.py"));
  const Limits& limits = request.limits;
  return {std::move(command),
          {.timeout_seconds = limits.timeout_seconds,
           .memory_bytes = limits.memory_bytes,
           .threads = cores_of(limits)},
          request.seed.value_or(0)};
}

Case case_of_slice(const Slice& slice, const ModelRequest& request) {
  return {.subject = slice.subject,
          .samples = {sample_of(slice.subject->model(), slice.inputs)},
          .backends = request.backends,
          .judging = {.seed = request.seed.value_or(0)}};
}

}  // namespace

bool runs_programs(const BackendSpec& backend) {
  return backend_kind(backend.name).dialect == "torch";
}

Slice load_measured_program(const std::string& source, ModelRequest request) {
  if (!std::ranges::all_of(request.backends, runs_programs))
    refuse("{} is a program, so it is measured on torch or inductor", source);
  request.inputs = {};
  TracerSetup setup = tracer_setup(source, request);
  setup.measures = true;
  return load_program(source, setup);
}

Case load_program_case(const std::string& source, const ModelRequest& request) {
  const TracerSetup setup = tracer_setup(source, request);
  if (std::ranges::all_of(request.backends, runs_programs)) {
    Case test_case = case_of_slice(load_program(source, setup), request);
    // A second run would start afresh; a program lists its own calls.
    test_case.judging.runs_twice = false;
    if (request.backends.empty()) {
      const bool is_kernel = as_program(*test_case.subject)->trace().is_kernel_test;
      test_case.backends = {parse_spec(is_kernel ? "torch" : "inductor")};
    }
    return test_case;
  }
  if (std::ranges::any_of(request.backends, runs_programs)) {
    throw InputError(fmt::format("torch and inductor run {} itself, and others an export", source),
                     "name the two kinds of backend in two commands");
  }
  ExportedProgram exported = export_program(source, setup, Exporter::frameworks);
  Case test_case = case_of_slice(exported.model, request);
  test_case.samples.front().got = std::move(exported.eager);
  return test_case;
}

BackendTrial judge_export(const Case& test_case, Runtime& runtime) {
  Case eager = with_only(test_case, test_case.samples.front());
  eager.judging = {.seed = eager.judging.seed, .max_undecided = eager.judging.max_undecided};
  BackendTrial trial = judge(eager, runtime).trials.front();
  trial.backend = "program";
  if (trial.verdict() == Verdict::wrong)
    trial.hint = "the export does not compute what the program does; `ulpine compare` finds where";
  return trial;
}

Case load_lowered_case(const std::string& source, const ModelRequest& request) {
  return case_of_slice(export_program(source, tracer_setup(source, request), Exporter::ours).model,
                       request);
}

}  // namespace ulpine
