#include "tools/campaign/making/program_tests.h"

#include <algorithm>

#include "base/memory.h"
#include "tools/campaign/making/configuration.h"

namespace ulpine {
namespace {

// Inductor's C++ compiler takes seconds to start, and the stages before it a tenth of one.
constexpr int kStrandsForCxx = 8;
constexpr int kUsualStrands = 3;
constexpr double kLastStageShare = 0.35;
constexpr double kDynamicShare = 0.12;

}  // namespace

bool compiles_cxx(const BackendSpec& backend) {
  const std::string mode = option_text(backend, "mode");
  return backend.name == "inductor" && (mode.empty() || mode == "inductor");
}

const Language* language_for_tests(const BackendSpec& backend) {
  if (kPyTorch.runs_on(backend.name)) return &kPyTorch;
  if (kTvmScript.runs_on(backend.name)) return &kTvmScript;
  return backend.name == kJax.traced_by ? &kJax : nullptr;
}

std::string obstacle_to_programs(const CampaignPlan& plan, const BackendSpec& backend) {
  const Language* language = language_for_tests(backend);
  if (plan.kind == TestKind::tir && language != &kTvmScript)
    return fmt::format("TIR is made for tvm, and not for {}", backend.name);
  if (language == nullptr) {
    return fmt::format("they are made for torch, inductor, xla and tvm, and not for {}",
                       backend.name);
  }
  if (!plan.generate.ops.empty() || !plan.generate.dtypes.empty())
    return "--ops and --dtypes are for ONNX models";
  const std::string target = option_text(backend, "target");
  if (language == &kTvmScript && !target.empty() && target != "llvm")
    return "those of TVM have no schedule for a GPU";
  if (language == &kTvmScript && backend.options.contains("passes"))
    return "those of TVM name their own passes";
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
  if (varied.name == "tvm") varied.options.erase("passes");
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
  const int steps = (options.nodes + 1) / 2;
  // Each statement of a failing strand costs its reduction a compilation or two.
  if (compiles_cxx(backend)) return {kStrandsForCxx, (steps + 1) / 2};
  return {kUsualStrands, steps};
}

Limits tracer_limits(const Runtime& runtime) {
  return {.jobs = 1, .timeout_seconds = runtime.timeout_seconds(), .memory_bytes = memory_limit()};
}

}  // namespace ulpine
