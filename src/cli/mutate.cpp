#include <algorithm>
#include <memory>

#include "api/mutate.h"
#include "base/error.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "views/json/json.h"

namespace ulpine {
namespace {

using MutateFlags = Flags<MutateRequest>;
using Text = const std::string&;

constexpr uint64_t kMostMutants = 100'000;

ExitStatus run_mutate(const MutateFlags& flags) {
  try {
    const auto reply = perform(flags, terminal_hooks());
    print(flags.json ? mutate_json(reply.report) : mutate_text(reply.report));
    return reply.status;
  } catch (const Unsupported& lack) {
    print_refusal({fmt::format("not supported by ulpine itself: {}", lack.what())});
    return kNotJudged;
  }
}

std::vector<Option> seed_options(MutateFlags& flags) {
  std::vector<Option> options = model_options(flags, "");
  std::erase_if(options, [](const Option& option) { return option.names == "--samples"; });
  std::ranges::find(options, "-b,--backend", &Option::names)->help =
      "Add only operators that this backend reads; repeatable";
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
