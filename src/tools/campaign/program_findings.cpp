#include "tools/campaign/program_findings.h"

#include "judge/judge.h"
#include "tools/campaign/making/program_tests.h"
#include "tools/programs/program_case.h"
#include "tools/programs/program_search.h"

namespace ulpine {
namespace {

// A reduction before Inductor's C++ takes a tenth of the time, and later stages are then not at
// fault. What is drawn for TVM's machine code seldom is either.
BackendSpec plainer(BackendSpec spec) {
  if (compiles_cxx(spec)) {
    spec.options["mode"] = {"decomposed"};
    spec.options.erase("disable");
  } else if (kTvmScript.runs_on(spec.name)) {
    for (const char* key : {"cpu", "threads"}) spec.options.erase(key);
  }
  return spec;
}

void try_plainer_spec(Case& test_case, BackendTrial& failure, Runtime& runtime) {
  Case other = test_case;
  other.backends.front() = plainer(other.backends.front());
  if (other.backends == test_case.backends) return;
  BackendTrial trial = judge_gravest(other, runtime, {});
  if (!Symptom(failure, test_case.subject->model()).shown_by(trial)) return;
  test_case = std::move(other);
  failure = std::move(trial);
}

}  // namespace

void reduce_program_test(const Attempt& failed, const KnownSignatures& known, Runtime& runtime,
                         const std::function<void()>& before_run,
                         const decltype(Examiner::is_old)& is_old, const TakeReduction& on_better) {
  Case test_case = failed.test.test_case;
  test_case.judging.inside = LookInside::never;
  BackendTrial failure = failed.trial;
  if (!is_old) try_plainer_spec(test_case, failure, runtime);
  Examiner examiner(test_case, test_case.backends.front(), runtime, 0);
  examiner.before_run = [&](size_t, int) { before_run(); };
  examiner.is_old = is_old;
  reduce_failed_program(examiner, failure,
                        {.suspected = known_programs_like(failed, known),
                         .is_brief = examiner.backend().name == "inductor"},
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
