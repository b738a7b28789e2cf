#include <limits>
#include <memory>

#include "api/drift.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "tensor/dtype.h"

namespace ulpine {
namespace {

using DriftFlags = Flags<DriftRequest>;
using Text = const std::string&;

constexpr uint64_t kMostSteps = 1'000'000'000;
constexpr uint64_t kMostSeeds = 1000;

ExitStatus run_drift(DriftFlags& flags) {
  flags.on_change = [&flags](const DriftReport& report) {
    if (!flags.json) print(drift_news(report, stdout_style()));
    // With no one to read it and no file to write, training on is of no use.
    if (flags.out.empty() && flags.html.empty()) require_all_printed();
  };
  const auto reply = perform(flags, terminal_hooks());
  if (flags.json) print(drift_json(reply.report));
  return finish(reply, flags, "drift", drift_json);
}

void add_operators(DriftPlan& plan, std::string_view list) {
  for (const std::string_view part : split_on(list, ',')) {
    const std::string_view name = trim(part);
    if (name.empty()) refuse("an operator's name is empty");
    plan.operators.emplace_back(name);
  }
}

std::string parse_narrow_type(Text text) {
  const std::optional<DType> dtype = dtype_from_name(text);
  if (dtype != DType::bf16 && dtype != DType::f16 && dtype != DType::f32 &&
      dtype != DType::f8e4m3fn && dtype != DType::f8e5m2) {
    refuse("\"{}\" is not bf16, f16 or f32, nor f8e4m3fn or f8e5m2", text);
  }
  return std::string(name_of(*dtype));
}

double parse_positive(Text text) {
  const double amount = parse_amount(text);
  if (static_cast<float>(amount) == 0 || amount > std::numeric_limits<float>::max()) {
    refuse("it must be more than 0, and fit float32");
  }
  return amount;
}

std::vector<Option> plan_options(DriftPlan& plan) {
  const auto count = [](const char* name, const char* help, int64_t& value) -> Option {
    return {name, "N", fmt::format("{}. Default: {}", help, value),
            [&value](Text text) { value = parse_whole_number(text, 1, kMostSteps); }};
  };
  return {
      {"OP", "OP",
       "The operators to run in --dtype, such as selu. Default: all, or none with --swap",
       [&](Text text) { add_operators(plan, text); }, true},
      {"--dtype", "TYPE", "bf16 (default), f16, f8e4m3fn or f8e5m2; or f32, as a control",
       [&](Text text) { plan.dtype = parse_narrow_type(text); }},
      {"--swap", "WHAT=FILE.py:NAME", "Your own code in place of an operator or a class of modules",
       [&](Text text) {
         const size_t equals = text.find('=');
         if (equals == 0 || equals == std::string::npos)
           refuse("write it as gelu=kernel.py:my_gelu");
         plan.swaps.push_back(text);
       },
       true},
      switch_option("--rank", "Try each operator and swap alone too, and rank them", plan.ranks),
      {"--seeds", "N",
       fmt::format("How many to train from; 1 gives no verdict. Default: {}", kLeastSeeds),
       [&](Text text) {
         plan.seeds = parse_whole_number(text, 1, kMostSeeds);
         if (plan.seeds > 1 && plan.seeds < kLeastSeeds)
           refuse("a verdict needs at least {}", kLeastSeeds);
       }},
      {"--data", "PATH", "digits (default), a .npz with x and y, or a CIFAR-10 folder",
       [&](Text text) { plan.data = text; }},
      {"--model", "FILE.py:FUNCTION", "Builds your model. Default: a small CNN",
       [&](Text text) { plan.model = text; }},
      {"--activation", "OP", "Of that CNN. Default: the first among OP, or else selu",
       [&](Text text) { plan.activation = text; }},
      count("--steps", "How many batches to train on", plan.steps),
      count("--every", "Steps between measurements", plan.every),
      count("--batch-size", "Examples in a batch", plan.batch_size),
      {"--optimizer", "sgd|adam", "sgd (default), with momentum 0.9, or adam",
       [&](Text text) {
         plan.optimizer = lowercase(text);
         if (plan.optimizer != "sgd" && plan.optimizer != "adam") {
           refuse("\"{}\" is not sgd or adam", text);
         }
       }},
      {"--learning-rate", "X", "Default: 0.01 for sgd, 0.001 for adam",
       [&](Text text) { plan.learning_rate = parse_positive(text); }},
      {"--loss-scale", "X", "Multiplies the loss, so that float16 gradients do not vanish",
       [&](Text text) { plan.loss_scale = parse_positive(text); }},
      {"--seed", "N", "The first seed, which decides the weights and the batches. Default: 0",
       [&](Text text) {
         plan.seed = parse_whole_number(text, 0, std::numeric_limits<uint64_t>::max());
       }}};
}

}  // namespace

Verb drift_verb() {
  const auto flags = std::make_shared<DriftFlags>();
  return {"drift", "Does a narrow type, or your own kernel, hurt training?",
          "  ulpine drift selu --dtype bf16\n"
          "  ulpine drift conv matmul --dtype f16 -b torch -b tensorflow -o drift/\n"
          "  ulpine drift --swap selu=kernel.py:my_selu\n"
          "  ulpine drift all --model net.py:build --data examples.npz --steps 2000",
          concatenated({plan_options(flags->plan),
                        {backend_option(flags->backends,
                                        "torch (default) or tensorflow, with the keys python and "
                                        "device; repeatable"),
                         {"-o,--out", "DIR", "Gets drift.json, drift.csv and layers.csv",
                          [out = &flags->out](Text text) { *out = text; }},
                         html_option(flags->html),
                         json_option(flags->json)},
                        limit_options(flags->limits)}),
          [flags] { return run_drift(*flags); }};
}

}  // namespace ulpine
