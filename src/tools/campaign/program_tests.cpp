#include "tools/campaign/program_tests.h"

#include <algorithm>

#include "base/memory.h"
#include "judge/judge.h"
#include "tools/campaign/configuration.h"
#include "tools/programs/program_case.h"
#include "tools/programs/program_search.h"

namespace ulpine {
namespace {

// Inductor's C++ compiler takes seconds to start, and the stages before it a tenth of one.
constexpr int kStrandsForCxx = 8;
constexpr int kUsualStrands = 3;
constexpr double kLastStageShare = 0.35;
constexpr double kDynamicShare = 0.12;

bool compiles_cxx(const BackendSpec& backend) {
  const std::string mode = option_text(backend, "mode");
  return backend.name == "inductor" && (mode.empty() || mode == "inductor");
}

// A reduction there takes a tenth of the time, and the compiler's later stages are not at fault.
void go_to_first_failing_stage(Case& test_case, BackendTrial& failure, Runtime& runtime) {
  if (!compiles_cxx(test_case.backends.front())) return;
  Case earlier = test_case;
  earlier.backends.front().options["mode"] = {"decomposed"};
  earlier.backends.front().options.erase("disable");
  BackendTrial trial = judge_gravest(earlier, runtime, {});
  if (!Symptom(failure, test_case.subject->model()).shown_by(trial)) return;
  test_case = std::move(earlier);
  failure = std::move(trial);
}

}  // namespace

const Language* language_for_tests(const BackendSpec& backend) {
  if (kPyTorch.runs_on(backend.name)) return &kPyTorch;
  return backend.name == kJax.traced_by ? &kJax : nullptr;
}

std::string obstacle_to_programs(const CampaignPlan& plan, const BackendSpec& backend) {
  const Language* language = language_for_tests(backend);
  if (language == nullptr)
    return fmt::format("they are made for torch, inductor and xla, and not for {}", backend.name);
  if (!plan.generate.ops.empty() || !plan.generate.dtypes.empty())
    return "--ops and --dtypes are for ONNX models";
  const std::string device = option_text(backend, "device");
  if (language == &kPyTorch && !device.empty() && device != "cpu")
    return "those of PyTorch keep their tensors on the processor";
  for (const std::optional<BackendSpec>& other : {plan.baseline, plan.judging.against}) {
    if (other && !language->runs_on(other->name))
      return fmt::format("{} cannot run a {} program", other->name, language->name);
  }
  return {};
}

BackendSpec vary_for_program(BackendSpec spec, const Description& description, Random& random) {
  const bool has_mode = spec.options.contains("mode");
  const bool has_passes = spec.options.contains("disable");
  BackendSpec varied = vary_configuration(std::move(spec), description, random);
  if (!has_mode) varied.options.erase("mode");
  if (varied.name != "inductor") return varied;
  if (random.uniform() < kDynamicShare) varied.options.try_emplace("dynamic", Names{"on"});
  if (random.uniform() >= kLastStageShare && !has_mode) {
    // The later of the two has all of the earlier's work, and the decompositions.
    varied.options["mode"] = {random.between(0, 2) == 0 ? "aot_eager" : "decomposed"};
    if (!has_passes) varied.options.erase("disable");
  }
  return varied;
}

ProgramSize size_for(const BackendSpec& backend, const GenerateOptions& options) {
  // A template gives about two statements.
  return {compiles_cxx(backend) ? kStrandsForCxx : kUsualStrands, (options.nodes + 1) / 2};
}

Limits tracer_limits(const Runtime& runtime) {
  return {.jobs = 1, .timeout_seconds = runtime.timeout_seconds(), .memory_bytes = memory_limit()};
}

void reduce_program_test(const Attempt& failed, const KnownSignatures& known, Runtime& runtime,
                         const std::function<void()>& before_run,
                         const decltype(Examiner::is_old)& is_old, const TakeReduction& on_better) {
  Case test_case = failed.test.test_case;
  test_case.judging.inside = LookInside::never;
  BackendTrial failure = failed.trial;
  if (!is_old) go_to_first_failing_stage(test_case, failure, runtime);
  Examiner examiner(test_case, test_case.backends.front(), runtime, 0);
  examiner.before_run = [&](size_t, int) { before_run(); };
  examiner.is_old = is_old;
  reduce_failed_program(examiner, failure, {.suspected = known_programs_like(failed, known)},
                        on_better);
}

std::optional<std::filesystem::path> program_in(const std::filesystem::path& folder) {
  for (const char* name : {"program.py", "program.mlir"}) {
    if (std::error_code absent; exists(folder / name, absent)) return folder / name;
  }
  return {};
}

Case load_program_finding(const std::filesystem::path& file, const BackendSpec& backend,
                          const CampaignPlan& plan, const Runtime& runtime) {
  TracerSetup setup = tracer_for(language_of(file), {&backend, 1}, tracer_limits(runtime), 0);
  if (takes_inputs(file)) {
    setup.inputs_for = [&](SubjectPtr model) {
      return module_inputs(std::move(model), file, {}, 1, 0);
    };
  }
  Case test_case = case_of_program(load_program(file, setup), {backend}, plan.seed);
  apply_judging(plan.judging, test_case);
  return test_case;
}

}  // namespace ulpine
