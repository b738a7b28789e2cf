#include "api/common/program_request.h"

#include <algorithm>

#include "backend/launch.h"
#include "base/error.h"
#include "judge/judge.h"
#include "process/installation.h"

namespace ulpine {
namespace {

const Language& language_for(const std::string& source, std::span<const BackendSpec> backends) {
  return language_of(source, backends.empty() ? "" : backends.front().name);
}

// Those of NAME.npz beside it, unless others are asked for.
std::vector<Data> module_inputs(SubjectPtr model, const std::string& source,
                                const ModelRequest& request) {
  InputOptions options = request.inputs;
  const auto stored = std::filesystem::path(source).replace_extension(".npz");
  if (options.values.empty() && options.shapes.empty() && exists(stored)) options.values = {stored};
  const std::vector<GivenInputs> sets = bind_inputs(model, source, options);
  if (sets.size() > 1 || request.samples > 1)
    refuse("{} is a program, which takes one set of inputs; --seed draws others", source);
  return generate_inputs(model->model(), sets.front(), request.seed.value_or(0));
}

// The Python of the first backend that has the framework traces too.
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
  const Language& language = language_for(source, request.backends);
  const auto own = std::ranges::find_if(request.backends, [&](const BackendSpec& backend) {
    return backend_kind(backend.name).dialect == language.package;
  });
  std::vector<std::string> command =
      python_command(own != request.backends.end() ? *own : parse_spec(language.traced_by));
  command.push_back(own_file("share/ulpine/workers/tracer.py"));
  command.emplace_back(language.name);
  std::function<std::vector<Data>(SubjectPtr)> inputs_for;
  if (takes_inputs(source))
    inputs_for = [&](SubjectPtr model) { return module_inputs(std::move(model), source, request); };
  const Limits& limits = request.limits;
  return {&language,
          std::move(command),
          {.timeout_seconds = limits.timeout_seconds,
           .memory_bytes = limits.memory_bytes,
           .threads = cores_of(limits)},
          request.seed.value_or(0),
          std::move(inputs_for)};
}

Case case_of_slice(const Slice& slice, const ModelRequest& request) {
  return {.subject = slice.subject,
          .samples = {sample_of(slice.subject->model(), slice.inputs)},
          .backends = request.backends,
          .judging = {.seed = request.seed.value_or(0)}};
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
           &language == &kJax ? "xla and iree" : "paddle");
  }
  const TracerSetup setup = tracer_setup(source, request);
  if (std::ranges::all_of(request.backends, runs_programs)) {
    Case test_case = case_of_slice(load_program(source, setup), request);
    // A second run would start afresh; a program lists its own calls.
    test_case.judging.runs_twice = false;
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
