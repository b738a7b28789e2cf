#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <set>

#include "api/precision.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "tools/precision/spelling.h"
#include "views/printable.h"

namespace ulpine {
namespace {

using namespace precision;
using Text = const std::string&;

struct PrecisionFlags : Flags<PrecisionRequest> {
  bool keep_f32 = false;
  std::set<std::string> used;  // the long names of the options that were given
};

void refuse_any(const PrecisionFlags& flags, std::initializer_list<const char*> names,
                std::string_view reason) {
  for (const char* name : names) {
    if (flags.used.contains(name)) refuse("{} {}", name, reason);
  }
}

ExitStatus run_keep_f32(const PrecisionFlags& flags) {
  refuse_any(flags,
             {"--attr", "--range", "--backward", "--strategy", "--metric", "--evaluations",
              "--time", "--batch", "--no-subnormals", "--scale", "--perturb", "--max-ulp"},
             "has no use with --keep-f32");
  const auto reply = perform_keep_f32(flags, terminal_hooks());
  print(flags.json ? mixed_json(reply.report) : mixed_text(reply.report, stdout_style()));
  return finish(reply, flags, "precision", mixed_json);
}

ExitStatus run(const PrecisionFlags& flags) {
  if (flags.keep_f32) return run_keep_f32(flags);
  refuse_any(flags, {"--samples"}, "needs --keep-f32");
  if (!flags.method.is_predoo())
    refuse_any(flags, {"--scale", "--perturb"}, "needs --strategy random or guided");
  if (flags.method.strategy == StrategyKind::exhaustive) {
    refuse_any(flags, {"--evaluations"},
               "has no use with --strategy exhaustive; --range tries fewer");
  }
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? precision_json(reply.report)
                   : precision_text(reply.report.results, stdout_style()));
  return finish(reply, flags, "precision", precision_json);
}

size_t choice(Text text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, lowercase(text));
  if (found == names.end()) refuse("\"{}\" is not one of {}", text, fmt::join(names, ", "));
  return found - names.begin();
}

void add_dtypes(std::string_view text, std::vector<DType>& dtypes) {
  const std::vector<std::string> names = split_list(text, ",");
  if (names.empty()) refuse("it names no type");
  for (const std::string& name : names) {
    const auto dtype = dtype_from_name(name);
    if (!dtype || !is_measured(*dtype))
      refuse("\"{}\" is not f16, bf16 or f32, nor f8e4m3fn or f8e5m2", name);
    if (std::ranges::count(dtypes, *dtype) == 0) dtypes.push_back(*dtype);
  }
}

// "20000" or "1e6"
int64_t parse_count(Text text, double highest) {
  const double count = parse_amount(text);
  if (count < 1 || count > highest || count != std::floor(count)) {
    refuse("\"{}\" is not a whole number from 1 to {}", text, grouped(std::llround(highest)));
  }
  return std::llround(count);
}

std::vector<Option> subject_options(PrecisionFlags& flags) {
  std::vector<Option> options = model_options(flags, "ort, or torch for what ONNX lacks");
  for (Option& option : options) {
    if (option.names == "MODEL") {
      option.names = option.value = "SUBJECT";
      option.help = "An operator, such as elu or LeakyRelu, a small model or a FILE.py; or several";
    }
    if (option.names == "--input")
      option.help = "Holds an input at this value: a .npy file, or a literal such as 2xf32=1,2";
    if (option.names == "--shape") {
      option.value = "[NAME=]8x128";
      option.help = "The shape of an input";
    }
    if (option.names == "--samples")
      option.help =
          fmt::format("With --keep-f32: sets of inputs to generate. Default: {}", kUsualSamples);
  }
  return concatenated(
      {options,
       {{"--dtype", "TYPE",
         "f16, bf16, f32, f8e4m3fn or f8e5m2; repeatable. Default: f32, or a model's own",
         [&](Text text) { add_dtypes(text, flags.dtypes); }, true},
        list_option("--attr", "NAME=VALUE", "An attribute of the operator, such as alpha=0.2",
                    flags.target.attributes),
        list_option(
            "--range", "[NAME=]LOW:HIGH",
            "Where to search; one number holds the input at it. Default: all of the type for a "
            "pointwise operator, else -64:64",
            flags.target.ranges),
        switch_option("--backward", "Measure the gradient, through the framework's autodiff",
                      flags.target.backward)}});
}

std::vector<Option> method_options(PrecisionFlags& flags) {
  Method& method = flags.method;
  return {{"--strategy", "NAME", "search (default), exhaustive, or Predoo's random or guided",
           [&](Text text) {
             method.strategy = static_cast<StrategyKind>(choice(text, kStrategyNames));
           }},
          {"--metric", "NAME",
           "Seek only this error: ulp, abs or rel; or mean-abs, with Predoo's strategies",
           [&](Text text) { method.metric = static_cast<Metric>(choice(text, kMetricNames)); }},
          {"--evaluations", "N", "How many inputs to try. Default: about a second's worth",
           [&](Text text) { method.evaluations = parse_count(text, 1e15); }},
          {"--time", "SECONDS", "Stop each measurement after this long",
           [&](Text text) { flags.seconds = parse_amount(text); }},
          {"--batch", "N", "Inputs in one call of the backend; 1 keeps the shapes as given",
           [&](Text text) { method.batch = parse_count(text, 1 << 24); }},
          {"--no-subnormals", "",
           "Leave out subnormal inputs and results, which some backends flush to zero",
           [&](Text) { method.subnormals = false; }},
          {"--scale", "X", "Predoo's strategies draw from N(0,1) times this. Default: 1",
           [&](Text text) { method.scale = parse_amount(text); }},
          {"--perturb", "A,B,...", "What they add to an input. Default: 1e-4,1e-6,1e-8",
           [&](Text text) {
             method.perturbations = read_numbers(text);
             if (method.perturbations.empty()) refuse("it needs at least one number");
           }}};
}

std::vector<Option> result_options(PrecisionFlags& flags) {
  return {switch_option("--keep-f32",
                        "Find the nodes of a model that must stay float32, in 16 bits or beside "
                        "its quantised form",
                        flags.keep_f32),
          {"--max-error", "X|X%",
           "Exit 1 if the absolute error is larger, or with % the relative one. For --keep-f32, % "
           "is of an output's largest value, and the default is 1%",
           [&](Text text) {
             const bool relative = text.ends_with('%');
             flags.max_error = {relative ? parse_share(text) : parse_amount(text), relative};
             flags.allowed[relative ? kRelative : kAbsolute] = flags.max_error.amount;
           }},
          {"--max-ulp", "X", "Exit 1 if an error is more ulp than this",
           [&](Text text) { flags.allowed[kUlp] = parse_amount(text); }},
          {"-o,--out", "DIR", "Gets the worst input as a case, or the mixed model, and CSV files",
           [&](Text text) { flags.out = text; }},
          {"--csv", "FILE", "Write the table as CSV", [&](Text text) { flags.csv = text; }},
          html_option(flags.html),
          json_option(flags.json)};
}

}  // namespace

Verb precision_verb() {
  const auto flags = std::make_shared<PrecisionFlags>();
  std::vector<Option> options =
      concatenated({subject_options(*flags), method_options(*flags), result_options(*flags),
                    limit_options(flags->limits)});
  for (Option& option : options) {
    option.take = [&used = flags->used, original = option](Text text) {
      used.insert(original.names);
      original.take(text);
    };
  }
  return {"precision", "How inaccurate can this operator or kernel get, and on which input?",
          "  ulpine precision elu --dtype bf16 -b torch -b tensorflow\n"
          "  ulpine precision tanh --strategy exhaustive -o worst/\n"
          "  ulpine precision my_kernel.py --max-ulp 2\n"
          "  ulpine precision model.onnx --keep-f32 --max-error 0.01 -o mixed/\n"
          "  ulpine precision model.onnx model-int8.onnx --keep-f32 -o mixed/",
          std::move(options), [flags] { return run(*flags); }};
}

}  // namespace ulpine
