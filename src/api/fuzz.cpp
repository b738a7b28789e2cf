#include "api/fuzz.h"

#include "api/common/campaign_reply.h"
#include "api/common/each_model.h"
#include "artifacts/folders/bug_folder.h"
#include "artifacts/folders/campaign_folder.h"
#include "artifacts/folders/folders.h"
#include "artifacts/folders/pair_folder.h"
#include "artifacts/folders/program_folder.h"
#include "backend/runner.h"
#include "base/error.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/warnings.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/baseline.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "tools/campaign/feedback.h"
#include "tools/campaign/making/program_tests.h"
#include "tools/converters/converter.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

CampaignPlan plan_of(const FuzzRequest& request) {
  if (!request.run.seconds && !request.run.count)
    refuse("say when to stop, with --time or --count");
  const bool mutants = !request.models.empty();
  if (mutants && request.shapes_graphs) {
    refuse(
        "--ops, --dtypes, --nodes, --tests and --corpus shape generated graphs, so they cannot go "
        "with --from");
  }
  if (!mutants && !(request.inputs.values.empty() && request.inputs.shapes.empty() &&
                    request.inputs.dims.empty())) {
    refuse("--input, --shape and --dim go with --from");
  }
  const CampaignPlan usual;
  if (!mutants &&
      (request.plan.method != usual.method || request.plan.chain_length != usual.chain_length))
    warn("--method and --chain do nothing without --from");
  CampaignPlan plan = request.plan;
  plan.seed = request.seed.value_or(0);
  if ((plan.kind == TestKind::blocks || plan.kind == TestKind::fused) &&
      !(plan.generate.ops.empty() && plan.generate.dtypes.empty())) {
    refuse("--ops and --dtypes cannot go with --tests {}", name_of(plan.kind));
  }
  if (!plan.corpus.empty()) {
    if (plan.kind != TestKind::all && plan.kind != TestKind::near_misses)
      refuse("--corpus goes with --tests all or near-misses");
    plan.corpus = without_home(fs::weakly_canonical(fs::absolute(plan.corpus)).string());
  }
  if (plan.coverage && (request.through || request.backends.size() > 1))
    refuse("--coverage is of one backend");
  if (request.through) {
    if (trim(*request.through).empty()) refuse("--through names no command");
    if (plan.baseline) refuse("--baseline names a backend, so it cannot go with --through");
    if (plan.has_only_programs()) refuse("a converter takes no --tests {}", name_of(plan.kind));
    plan.through = without_home(*request.through);
    return plan;
  }
  plan.backends = request.backends.empty() ? std::vector{parse_spec("ort")} : request.backends;
  if (mutants) plan.kind = TestKind::mutants;
  for (const BackendSpec& backend : plan.backends) {
    const std::string obstacle = obstacle_to_programs(plan, backend);
    if (plan.has_only_programs() && !obstacle.empty())
      refuse("no programs can be tested: {}", obstacle);
  }
  return plan;
}

struct Seed {
  Case stored;     // has one sample, with all of its values
  Case exercised;  // has further ones, for the branches that the first misses
};

// A worker finds out what it lacks for that as it first compiles.
void require_coverage(const BackendSpec& backend, Runtime& runtime) {
  const Description& description = runtime.pool().describe(backend);
  if (std::ranges::count(description.options, "coverage", &OptionInfo::key) == 0) {
    throw InputError(fmt::format("{} gives no coverage", backend.name),
                     "ort does, and so do inductor and tvm from Python 3.12 on");
  }
  Random random(0);
  const Generated model = generate_graph(random, {.ops = {"Neg"}, .nodes = 1});
  observe(*onnx_subject(*model.model), model.input_sets.front(),
          with_coverage(unoptimised(backend, description)), runtime.pool());
}

// A plan that can make no test is refused before anything is written.
std::optional<Seed> try_plan(const CampaignPlan& plan, const FuzzRequest& request,
                             Runtime& runtime) {
  if (plan.coverage) require_coverage(plan.backends.front(), runtime);
  if (plan.kind != TestKind::mutants) {
    Case judged;
    apply_judging(plan.judging, judged);
    Random random(0);
    const Generated first = generate_graph(random, generate_options(plan));
    // A command that cannot be run must not become the campaign's setting.
    if (request.through) {
      diff::require_usable(*request.through, *onnx_subject(*first.model),
                           {runtime.timeout_seconds(), memory_limit()});
    }
    return {};
  }
  name_unread_files(request.models.front(), request.inputs.values);
  Case seed = load_requested(request.models.front(), request,
                             {.stored_backends = false, .against = plan.judging.against});
  seed.samples = {{seed.samples.front().number, seed.samples.front().given}};
  apply_judging(plan.judging, seed);
  seed.backends = plan.backends;
  naming(request.models.front(), [&] { exercise_for_mutants(seed, runtime); });
  Case exercised = seed;
  seed.samples.resize(1);
  const std::vector<Data> inputs = inputs_of(seed, seed.samples.front());
  for (size_t i = 0; i < inputs.size(); ++i) {
    seed.samples.front().given.values[seed.subject->graph().inputs[i].name] = inputs[i];
  }
  try {
    naming(request.models.front(), [&] {
      MutantChain(seed, parse_mutation_method(plan.method), 0, runtime, plan.reads.operators)
          .grow();
    });
  } catch (const Unsupported& lack) {
    throw InputError(lack.what());
  }
  return Seed{std::move(seed), std::move(exercised)};
}

// A mutation can break the very pattern that the backend gets wrong, and so hide it.
void judge_seed(const Case& seed, Store& store, Runtime& runtime) {
  if (store.signatures().contains(kSeedSignature)) return;
  std::vector<BackendTrial> trials = judge(seed, runtime).trials;
  if (const auto baseline = store.plan().baseline)
    hold_to_baseline(seed, *baseline, trials, runtime);
  const BackendTrial& trial = most_telling(trials);
  if (exit_status(trial) != kFinding) return;
  store.add_signature(kSeedSignature,
                      fmt::format("{} on {}", name_of(trial.verdict()), trial.backend));
}

}  // namespace

Reply<CampaignReport> perform(const FuzzRequest& request, const Hooks& hooks) {
  CampaignPlan plan = plan_of(request);
  Runtime runtime(request.limits, cores_of(request.limits));
  KnownBugs known(request.known);
  for (const fs::path& folder : request.known) {
    if (std::error_code absent; fs::equivalent(folder, request.out, absent)) {
      throw InputError("--known names this campaign's own folder, so no finding could be new",
                       "choose another folder with -o");
    }
  }
  CampaignRun run = request.run;
  run.limits = request.limits;
  known.try_reproducers(plan.backends, {.trusts_all = request.trust, .baseline = plan.baseline},
                        runtime);
  run.known = known.findings(plan.baseline.has_value());
  run.trust = {request.trust, plan.backends};
  if (plan.judging.against) run.trust.given.push_back(*plan.judging.against);
  if (request.ray.given()) {
    const std::optional<Seed> seed = try_plan(plan, request, runtime);
    fuzz_on_ray(request.ray, plan, seed ? &seed->stored : nullptr, run, request.out, hooks);
    Store merged(request.out);
    return conclude_campaign(merged, known, request.illustrated);
  }
  plan.reads = runtime.pool().read_by_all(plan.backends);
  PlanText settings = to_text(plan);
  for (const BackendSpec& backend : plan.backends) {
    settings["version"] += runtime.pool().describe(backend).version + " ";
  }
  if (plan.judging.against) runtime.pool().describe(*plan.judging.against);
  if (plan.baseline) settings["version"] += runtime.pool().describe(*plan.baseline).version + " ";
  const std::optional<Seed> seed = try_plan(plan, request, runtime);
  if (!plan.corpus.empty())
    settings["models of the corpus"] =
        Corpus(with_home(plan.corpus), generate_options(plan)).checksum();
  if (seed) settings["from"] = seed_setting(seed->stored);
  CampaignFolder folder(request.out, settings, seed ? &seed->stored : nullptr);

  run.interrupted = hooks.interrupted;
  run.save = [&](const Reduction& reduction, const fs::path& place) {
    ReduceReport report{
        .environment = runtime.environment(), .folder = place, .reduction = reduction};
    // The place has the finding's id for its name, so what is there is an earlier try at it.
    const FolderOwner owner{"reduce", reduction.test_case.backends.front().name, place.filename(),
                            true};
    if (as_program(*reduction.test_case.subject) != nullptr)
      return write_program_finding(report, owner, runtime);
    write_bug_folder(report, owner, true, runtime);
    return true;
  };
  if (request.through) {
    run.converter = {
        *request.through, [&](const diff::FailingPair& pair, const fs::path& place) {
          refill_folder(place, {"reduce", "compare", place.filename(), true},
                        [&](const fs::path& draft) { write_pair(draft, pair, *request.through); });
        }};
  }
  hooks.catch_interrupts();
  run.on_progress = [&](const Totals& totals, size_t findings) {
    hooks.progress(campaign_status(totals, findings));
  };
  run_campaign(folder.store(), run, runtime);
  if (seed && !hooks.interrupted() && folder.store().findings().empty()) {
    judge_seed(seed->exercised, folder.store(), runtime);
  }
  return conclude_campaign(folder.store(), known, request.illustrated);
}

}  // namespace ulpine
