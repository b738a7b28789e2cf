#include <algorithm>
#include <memory>

#include "base/error.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/values.h"
#include "judge/exercise/exercise.h"
#include "judge/folders/find_models.h"
#include "process/process.h"
#include "tools/mutate/folder.h"
#include "views/mutate_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Text = const std::string&;

constexpr uint64_t kMostMutants = 100'000;

struct MutateFlags : CommonFlags {
  MutantPlan plan;
  fs::path out;
  std::string name;
};

fs::path folder_for(const MutateFlags& flags, const MutantPlan& plan) {
  if (flags.name.empty()) {
    if (flags.out.empty()) refuse("name a folder for the mutants with -o");
    return flags.out;
  }
  return (flags.out.empty() ? "mutants" : flags.out) / file_name_for(flags.name) /
         std::to_string(plan.random_seed) / name_of(plan.method);
}

ExitStatus mutate_model(const MutateFlags& flags) {
  if (flags.models.size() != 1) refuse("name one model, not {}", flags.models.size());
  MutateReport report{.model = flags.models.front(), .plan = flags.plan};
  report.plan.random_seed = flags.seed.value_or(0);
  report.folder = folder_for(flags, report.plan);

  const Stopwatch clock;
  Runtime runtime(flags.limits, 1);
  name_unread_files(report.model, flags.inputs.values);
  Case seed = load_with_flags(report.model, flags, kNoStoredSpecs);
  avoid_nan(seed, runtime);
  if (seed.samples.size() > 1) print_warning("mutants are made for the first set of inputs only");
  require_refillable(report.folder, {"mutate"});
  refill_folder(report.folder, {"mutate"}, [&](const fs::path& draft) {
    Progress progress;
    report.last = naming(report.model, [&] {
      return write_mutants(seed, report.plan, draft, runtime, [&](int64_t id) {
        progress.show(fmt::format("mutant {} of {}", id, report.plan.count));
      });
    });
  });
  report.seconds = clock.seconds();
  print(flags.json ? mutate_json(report) : mutate_text(report));
  return kAllOk;
}

ExitStatus run_mutate(const MutateFlags& flags) {
  try {
    return mutate_model(flags);
  } catch (const Unsupported& lack) {
    print_refusal({fmt::format("not supported by ulpine itself: {}", lack.what())});
    return kNotJudged;
  }
}

std::vector<Option> seed_options(MutateFlags& flags) {
  std::vector<Option> options = model_options(flags, "");
  std::erase_if(options, [](const Option& option) {
    return option.names == "-b,--backend" || option.names == "--samples";
  });
  options.front().help = "The seed: a .onnx or .onnxtxt file, or a model folder";
  options.front().required = false;
  return options;
}

std::vector<Option> own_options(MutateFlags& flags) {
  MutantPlan& plan = flags.plan;
  return {{"-o,--out", "DIR", "Gets models/ID.onnx, input_N.npy and mutations.json",
           [&](Text text) { flags.out = text; }},
          {"--count", "N", fmt::format("How many mutations to make. Default: {}", plan.count),
           [&](Text text) { plan.count = parse_whole_number(text, 1, kMostMutants); }},
          {"--method", "NAME", "universal, per_input, hybrid, optimiser or all (default)",
           [&](Text text) { plan.method = parse_mutation_method(text); }},
          {"--save-freq", "N", "Save only every Nth mutant, and the last",
           [&](Text text) { plan.save_every = parse_whole_number(text, 1, kMostMutants); }},
          {"--model-name", "NAME", "Write to DIR/NAME/SEED/METHOD, where DIR is mutants by default",
           [&](Text text) { flags.name = text; }},
          json_option(flags.json)};
}

}  // namespace

Verb mutate_verb() {
  const auto flags = std::make_shared<MutateFlags>();
  return {"mutate", "Which other models compute the same, for a compiler to get wrong?",
          "  ulpine mutate model.onnx --count 1000 -o mutants/\n"
          "  ulpine mutate model.onnx --input x.npy --method hybrid --save-freq 10 -o mutants/\n"
          "  ulpine check mutants/ -b tvm",
          with_aliases(concatenated({seed_options(*flags), own_options(*flags),
                                     limit_options(flags->limits)}),
                       "MODEL"),
          [flags] { return run_mutate(*flags); }};
}

}  // namespace ulpine
