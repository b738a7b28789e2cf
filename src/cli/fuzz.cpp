#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "cli/bug_folder.h"
#include "cli/campaign_folder.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/fuzz_on_ray.h"
#include "cli/interrupts.h"
#include "cli/report_option.h"
#include "cli/values.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/find_models.h"
#include "judge/judge.h"
#include "tools/campaign/campaign.h"
#include "views/campaign_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

constexpr uint64_t kMostNodes = 1000;
// Generated models are small, and a hang costs this much many times over.
constexpr double kDefaultTimeout = 60;

struct FuzzFlags : CommonFlags {
  CampaignPlan plan;
  CampaignRun run;
  RayFlags ray;
  fs::path out;
  fs::path html;
  std::optional<std::string> compiler_path;
  bool shapes_graphs = false;
};

std::vector<std::string> parse_ops(std::string_view text) {
  const std::span<const std::string> known = generated_ops();
  std::vector<std::string> ops;
  for (const std::string& name : split_list(text, ',')) {
    std::string plain = lowercase(name);
    std::erase(plain, '_');
    const auto op = std::ranges::find(known, plain, lowercase);
    if (op == known.end()) {
      throw InputError(fmt::format("\"{}\" is not an operator that ulpine generates", name),
                       fmt::format("did you mean {}?", nearest_match(name, known)));
    }
    ops.push_back(*op);
  }
  if (ops.empty()) refuse("it names no operator");
  return ops;
}

std::vector<DType> parse_dtypes(std::string_view text) {
  std::vector<DType> dtypes;
  for (const std::string& name : split_list(text, ',')) {
    std::string plain = lowercase(name);
    if (plain.starts_with("fp")) plain.erase(1, 1);
    const std::optional<DType> dtype = dtype_from_name(plain);
    if (!dtype) refuse("\"{}\" is not a type, such as f32 or int64", name);
    dtypes.push_back(*dtype);
  }
  if (dtypes.empty()) refuse("it names no type");
  return dtypes;
}

BackendSpec parse_compiler_name(std::string_view text) {
  const std::string name = lowercase(text);
  if (name == "glow") return {"command"};
  return parse_spec(name == "onnx" || name == "onnxruntime" ? "ort"
                    : name == "tf"                          ? "tensorflow"
                                                            : name);
}

CampaignPlan plan_of(const FuzzFlags& flags) {
  if (!flags.run.seconds && !flags.run.count) refuse("say when to stop, with --time or --count");
  const bool mutants = !flags.models.empty();
  if (mutants && flags.shapes_graphs) {
    refuse(
        "--ops, --dtypes, --nodes and --tests shape generated graphs, so they cannot go with "
        "--from");
  }
  if (!mutants &&
      !(flags.inputs.values.empty() && flags.inputs.shapes.empty() && flags.inputs.dims.empty())) {
    refuse("--input, --shape and --dim go with --from");
  }
  const CampaignPlan usual;
  if (!mutants &&
      (flags.plan.method != usual.method || flags.plan.chain_length != usual.chain_length))
    print_warning("--method and --chain do nothing without --from");
  CampaignPlan plan = flags.plan;
  plan.seed = flags.seed.value_or(0);
  plan.backends = flags.backends.empty() ? std::vector{parse_spec("ort")} : flags.backends;
  if (mutants) plan.kind = TestKind::mutants;
  for (BackendSpec& backend : plan.backends) {
    if (flags.compiler_path)
      backend.options[backend.name == "command" ? "exe" : "python"] = {*flags.compiler_path};
  }
  return plan;
}

// A plan that can make no test is refused before anything is written.
std::optional<Case> try_plan(const CampaignPlan& plan, const FuzzFlags& flags, Runtime& runtime) {
  if (plan.kind != TestKind::mutants) {
    Random random(0);
    generate_graph(random, plan.generate);
    return {};
  }
  name_unread_files(flags.models.front(), flags.inputs.values);
  Case seed = load_with_flags(flags.models.front(), flags, {.stored_backends = false});
  seed.samples = {{seed.samples.front().number, seed.samples.front().given}};
  avoid_nan(seed, runtime);
  const std::vector<Data> inputs = inputs_of(seed, seed.samples.front());
  for (size_t i = 0; i < inputs.size(); ++i) {
    seed.samples.front().given.values[seed.subject->graph().inputs[i].name] = inputs[i];
  }
  seed.backends = plan.backends;
  try {
    naming(flags.models.front(),
           [&] { MutantChain(seed, parse_mutation_method(plan.method), 0, runtime).grow(); });
  } catch (const Unsupported& lack) {
    throw InputError(lack.what());
  }
  return seed;
}

// A mutation can break the very pattern that the backend gets wrong, and so hide it.
void judge_seed(const Case& seed, Store& store, Runtime& runtime) {
  if (store.signs().contains(kSeedSign)) return;
  const BackendTrial trial = judge_gravest(seed, runtime);
  if (!is_finding(trial.verdict())) return;
  store.add_sign(kSeedSign, fmt::format("{} on {}", name_of(trial.verdict()), trial.backend));
}

ExitStatus fuzz(const FuzzFlags& flags) {
  const CampaignPlan plan = plan_of(flags);
  for (const fs::path& folder : flags.run.known) {
    const Store readable(folder);
    if (std::error_code absent; fs::equivalent(folder, flags.out, absent)) {
      throw InputError("--known names this campaign's own folder, so no finding could be new",
                       "choose another folder with -o");
    }
  }
  Runtime runtime(flags.limits, flags.limits.jobs > 0 ? flags.limits.jobs : available_cores());
  CampaignRun run = flags.run;
  run.limits = flags.limits;
  run.trust = {flags.trust, plan.backends};
  if (flags.ray.given()) {
    const std::optional<Case> seed = try_plan(plan, flags, runtime);
    fuzz_on_ray(flags.ray, plan, seed ? &*seed : nullptr, run, flags.out);
    Store merged(flags.out);
    return conclude_campaign(merged, run.known, flags.json, flags.html);
  }
  PlanText settings = to_text(plan);
  for (const BackendSpec& backend : plan.backends) {
    settings["version"] += runtime.pool().describe(backend).version + " ";
  }
  const std::optional<Case> seed = try_plan(plan, flags, runtime);
  if (seed) settings["from"] = fmt::format("{:x}", static_cast<uint64_t>(checksum_of(*seed)));
  CampaignFolder folder(flags.out, settings, seed ? &*seed : nullptr);

  run.interrupted = was_interrupted;
  run.save = [&](const Reduction& reduction, const fs::path& place) {
    ReduceReport report{
        .environment = runtime.environment(), .folder = place, .reduction = reduction};
    // The place has the finding's id for its name, so what is there is an earlier try at it.
    write_bug_folder(report,
                     {"reduce", reduction.test_case.backends.front().name, place.filename(), true},
                     true, runtime);
  };
  catch_interrupts();
  {
    Progress progress;
    run.on_progress = [&](const Totals& totals, size_t findings) {
      progress.show(campaign_status(totals, findings));
    };
    run_campaign(folder.store(), run, runtime);
  }
  if (seed && !was_interrupted() && folder.store().findings().empty()) {
    judge_seed(*seed, folder.store(), runtime);
  }
  return conclude_campaign(folder.store(), run.known, flags.json, flags.html);
}

std::vector<Option> generator_options(FuzzFlags& flags) {
  GenerateOptions& generate = flags.plan.generate;
  std::vector<Option> options = {
      {"--ops", "A,B", "Generate only these operators",
       [&](Text text) { generate.ops = parse_ops(text); }},
      {"--dtypes", "f32,i64", "Generate only these types",
       [&](Text text) { generate.dtypes = parse_dtypes(text); }},
      {"--nodes", "N", fmt::format("The size of random graphs. Default: {}", generate.nodes),
       [&](Text text) {
         generate.nodes = static_cast<int>(parse_whole_number(text, 1, kMostNodes));
       }},
      {"--tests", "KIND", "all (default), graphs or near-misses", [&](Text text) {
         flags.plan.kind = parse_test_kind(text);
         if (flags.plan.kind == TestKind::mutants)
           refuse("for mutants, name their seed with --from");
       }}};
  for (Option& option : options) {
    option.take = [&flags, take = option.take](Text text) {
      take(text);
      flags.shapes_graphs = true;
    };
  }
  return options;
}

std::vector<Option> own_options(FuzzFlags& flags) {
  return {{.names = "-o,--out",
           .value = "DIR",
           .help = "The campaign's folder. One that is there goes on",
           .take = [&](Text text) { flags.out = text; },
           .required = true},
          {"--time", "SECONDS", "Stop when the campaign has run this long",
           [&](Text text) { flags.run.seconds = parse_amount(text); }},
          {"--count", "N", "Stop when it has this many tests",
           [&](Text text) { flags.run.count = parse_whole_number(text, 1, kMostTests); }},
          {"--from", "MODEL", "Test mutants of this model, in place of generated ones",
           [&](Text text) { flags.models = {text}; }},
          {"--method", "NAME", "Of those mutants, as for mutate",
           [&](Text text) {
             parse_mutation_method(text);
             flags.plan.method = text;
           }},
          {"--chain", "N",
           fmt::format("Begin again from the seed after this many. Default: {}",
                       flags.plan.chain_length),
           [&](Text text) { flags.plan.chain_length = parse_whole_number(text, 1, kMostTests); }},
          {"--fixed-config",
           {},
           "Do not vary the backend's levels, modes and passes",
           [&](Text) { flags.plan.vary_configuration = false; }},
          {"--known", "DIR", "An earlier campaign, whose findings do not fail this one; repeatable",
           [&](Text text) { flags.run.known.emplace_back(text); }, true},
          {"--shard", "I/N", "Run every Nth test, from the Ith",
           [&](Text text) { parse_shard(text, flags.plan); }},
          html_option(flags.html),
          json_option(flags.json)};
}

// MT-DLComp's names.
void add_aliases(std::vector<Option>& options, FuzzFlags& flags) {
  options = with_aliases(std::move(options), "--from");
  options.push_back({"--compiler-name", "NAME", "As -b; also onnx, tf and glow",
                     [&](Text text) { flags.backends.push_back(parse_compiler_name(text)); }});
  options.push_back({"--compiler-path", "PATH", "As python= in the spec; for glow, as exe=",
                     [&](Text text) { flags.compiler_path = text; }});
  options.push_back(
      {"--save-freq", "N", "Accepted and not needed: every mutant is tested", [](Text) {}});
  options.push_back(
      {"--model-name", "NAME", "Accepted and not needed: -o names the folder", [](Text) {}});
}

}  // namespace

Verb fuzz_verb() {
  const auto flags = std::make_shared<FuzzFlags>();
  flags->limits.timeout_seconds = kDefaultTimeout;
  std::vector<Option> common = model_options(*flags, "ort");
  std::erase_if(common, [](const Option& option) {
    return option.names == "MODEL" || option.names == "--samples";
  });
  std::vector<Option> options =
      concatenated({own_options(*flags), common, generator_options(*flags),
                    limit_options(flags->limits), ray_options(flags->ray)});
  add_aliases(options, *flags);
  return {"fuzz", "Find bugs in this compiler",
          "  ulpine fuzz --time 600 -o campaign\n"
          "  ulpine fuzz -b tvm --ops Conv,Pad,MaxPool --dtypes f32 --count 5000 -o campaign\n"
          "  ulpine fuzz --from model.onnx --time 3600 --known last-night -o tonight",
          std::move(options), [flags] { return fuzz(*flags); }};
}

}  // namespace ulpine
