#include "api/common/program_request.h"

#include <algorithm>

#include "base/error.h"
#include "judge/judge.h"
#include "tools/programs/program_case.h"

namespace ulpine {
namespace {

const Language& language_for(const std::string& source, std::span<const BackendSpec> backends) {
  return language_of(source, backends.empty() ? "" : backends.front().name);
}

TracerSetup tracer_setup(const std::string& source, const ModelRequest& request) {
  const InputOptions& inputs = request.inputs;
  if (!takes_inputs(source) && (!inputs.values.empty() || !inputs.shapes.empty() ||
                                !inputs.dims.empty() || request.samples > 1)) {
    throw InputError(
        fmt::format("{} makes its own inputs, so it cannot go with --input, --shape, --dim or "
                    "--samples",
                    source),
        "inputs() may return a list of calls, and --seed changes what it draws");
  }
  TracerSetup setup = tracer_for(language_for(source, request.backends), request.backends,
                                 request.limits, request.seed.value_or(0));
  if (takes_inputs(source)) {
    setup.inputs_for = [&](SubjectPtr model) {
      return module_inputs(std::move(model), source, inputs, request.samples,
                           request.seed.value_or(0));
    };
  }
  return setup;
}

Case case_of_slice(const Slice& slice, const ModelRequest& request) {
  return case_of_program(slice, request.backends, request.seed.value_or(0));
}

}  // namespace

BackendSpec default_backend_of(const std::string& program) {
  return parse_spec(language_of(program).backends.front());
}

Slice load_measured_program(const std::string& source, ModelRequest request) {
  if (&language_for(source, request.backends) != &kPyTorch)
    refuse("{} is no PyTorch program, and this needs one or an ONNX model", source);
  const auto runs_programs = [](const BackendSpec& each) { return kPyTorch.runs_on(each.name); };
  if (!std::ranges::all_of(request.backends, runs_programs))
    refuse("{} is a program, so it is measured on torch or inductor", source);
  request.inputs = {};
  TracerSetup setup = tracer_setup(source, request);
  setup.measures = true;
  return load_program(source, setup);
}

Case load_program_case(const std::string& source, const ModelRequest& request) {
  const Language& language = language_for(source, request.backends);
  const auto runs_programs = [&](const BackendSpec& each) { return language.runs_on(each.name); };
  if (&language != &kPyTorch && !std::ranges::all_of(request.backends, runs_programs)) {
    refuse("{} is a {} program, which runs only on {}", source, language.name,
           &language == &kJax ? "xla and iree" : language.backends.front());
  }
  const TracerSetup setup = tracer_setup(source, request);
  if (std::ranges::all_of(request.backends, runs_programs)) {
    Case test_case = case_of_slice(load_program(source, setup), request);
    if (request.backends.empty()) {
      const bool is_kernel = as_program(*test_case.subject)->trace().is_kernel_test;
      test_case.backends = {is_kernel ? parse_spec("torch") : default_backend_of(source)};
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
  if (&language_of(source) != &kPyTorch)
    refuse("{} is no PyTorch program, and this needs one or an ONNX model", source);
  return case_of_slice(export_program(source, tracer_setup(source, request), Exporter::ours).model,
                       request);
}

}  // namespace ulpine
