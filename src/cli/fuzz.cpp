#include <algorithm>
#include <cmath>
#include <memory>

#include "api/fuzz.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/converter_modes.h"
#include "cli/gate_options.h"
#include "cli/judging_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "tools/mutate/chain.h"
#include "views/json/json.h"

namespace ulpine {
namespace {

using FuzzFlags = Flags<FuzzRequest>;
using Text = const std::string&;

constexpr uint64_t kMostNodes = 1000;
// Generated models are small, and a hang costs this much many times over.
constexpr double kDefaultTimeout = 60;

// But a program for Inductor is many in one, and each of its calls may be compiled as C++.
double default_timeout(const FuzzFlags& flags) {
  const bool is_slow = std::ranges::count(flags.backends, "inductor", &BackendSpec::name) > 0;
  return is_slow ? Limits().timeout_seconds : kDefaultTimeout;
}

ExitStatus fuzz(FuzzFlags& flags) {
  if (flags.limits.timeout_seconds == 0) flags.limits.timeout_seconds = default_timeout(flags);
  flags.illustrated = !flags.html.empty();
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? campaign_json(reply.report) : campaign_text(reply.report, stdout_style()));
  write_junit_if_asked(flags, reply.report);
  return finish(reply, flags, "fuzz", campaign_json);
}

std::vector<std::string> parse_ops(std::string_view text) {
  const std::span<const std::string> known = generated_ops();
  std::vector<std::string> ops;
  for (const std::string& name : split_list(text, ",")) {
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
  for (const std::string& name : split_list(text, ",")) {
    const std::optional<DType> dtype = dtype_from_name(name);
    if (!dtype) refuse("\"{}\" is not a type, such as f32 or int64", name);
    dtypes.push_back(*dtype);
  }
  if (dtypes.empty()) refuse("it names no type");
  return dtypes;
}

std::vector<Option> ray_options(RayRequest& flags) {
  return {{"--ray", "ADDRESS", "Run shards on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto",
           [&](Text text) { flags.address = text; }},
          {"--ray-shards", "N", "How many, of -j cores each (default 1). Default: as many as fit",
           [&](Text text) { flags.shards = parse_whole_number(text, 1, kMostShards); }},
          {"--ray-gpus", "N", "GPUs for each, such as 0.25. Default: 1 if a spec names a GPU",
           [&](Text text) {
             flags.gpus = parse_amount(text);
             if (*flags.gpus > 1 && *flags.gpus != std::floor(*flags.gpus))
               refuse("Ray shares only one GPU: give a whole number, or one below 1");
           }},
          {"--ray-round", "SECONDS",
           fmt::format("How often each sends its work back. Default: {}", kRoundSeconds),
           [&](Text text) {
             flags.round_seconds = parse_amount(text);
             if (flags.round_seconds == 0) refuse("it must be more than 0");
           }}};
}

std::vector<Option> generator_options(FuzzFlags& flags) {
  GenerateOptions& generate = flags.plan.generate;
  std::vector<Option> options = {
      {"--ops", "A,B", "Generate only these operators",
       [&](Text text) { generate.ops = parse_ops(text); }},
      {"--dtypes", "f32,i64", "Generate only these types",
       [&](Text text) { generate.dtypes = parse_dtypes(text); }},
      {"--nodes", "N",
       fmt::format("The size of random graphs and programs. Default: {}", generate.nodes),
       [&](Text text) {
         generate.nodes = static_cast<int>(parse_whole_number(text, 1, kMostNodes));
       }},
      {"--corpus", "DIR", "Also test parts of these models, in new surroundings",
       [&](Text text) {
         if (text.empty()) refuse("it names no folder");
         flags.plan.corpus = text;
       }},
      {"--tests", "KIND", "all (default), graphs, near-misses, programs, tir, blocks or fused",
       [&](Text text) {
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
          {"--coverage",
           {},
           "Steer by the compiler's code that tests reach, and report it",
           [&](Text) { flags.plan.coverage = true; }},
          {"--shard", "I/N", "Run every Nth test, from the Ith",
           [&](Text text) { parse_shard(text, flags.plan); }},
          html_option(flags.html),
          json_option(flags.json)};
}

// MT-DLComp's names.
void add_aliases(std::vector<Option>& options) {
  options = with_aliases(std::move(options), "--from");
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
  std::vector<Option> options = concatenated(
      {own_options(*flags), common, generator_options(*flags), judging_options(flags->plan.judging),
       limit_options(flags->limits), ray_options(flags->ray)});
  add_aliases(options);
  flags->limits.timeout_seconds = 0;  // until it is given; the help has the usual one
  Verb verb{"fuzz", "Find bugs in this compiler",
            "  ulpine fuzz --time 600 -o campaign\n"
            "  ulpine fuzz -b tvm --ops Conv,Pad,MaxPool --dtypes f32 --count 5000 -o campaign\n"
            "  ulpine fuzz --from model.onnx --time 3600 --known last-night -o tonight",
            std::move(options), [flags] { return fuzz(*flags); }};
  verb = with_compiler_aliases(std::move(verb), *flags);
  return with_gates(with_converter_mode(std::move(verb), *flags), flags->plan.baseline,
                    flags->known, *flags);
}

}  // namespace ulpine
