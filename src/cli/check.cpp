#include <memory>

#include "api/check.h"
#include "cli/common_options.h"
#include "cli/gate_options.h"
#include "cli/judging_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "views/json/json.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

constexpr uint64_t kMostDecodeSteps = 100'000;

using CheckFlags = Flags<CheckRequest>;

ExitStatus check(CheckFlags& flags) {
  flags.illustrated = !flags.html.empty();
  auto reply = perform(flags, terminal_hooks());
  Report& report = reply.report;
  if (!flags.expected && flags.got.empty())
    report.repeated = words_to_repeat(flags, flags.repeated);
  print(flags.json ? check_json(report) : check_text(report, stdout_style()));
  write_junit_if_asked(flags, report);
  return finish(reply, flags, "check", check_json);
}

std::vector<Option> own_options(CheckFlags& flags) {
  using Text = const std::string&;
  return {
      list_option(
          "--got", "[NAME=]FILE",
          "Judge outputs, inner values or a pack's results from elsewhere, and run no backend",
          flags.got),
      switch_option("--expected", "Compare with the outputs that the folder stores",
                    flags.expected),
      switch_option("--programs", "Also run the samples of GraphNet in a folder, which are code",
                    flags.programs),
      switch_option("--layers", "Also print each node's error beside what rounding explains",
                    flags.layers),
      {"--decode", "N", "After the prompt, judge N steps that feed the model's state back",
       [&](Text text) { flags.decode = parse_whole_number(text, 0, kMostDecodeSteps); }},
      list_option("--state", "OUTPUT=INPUT", "For --decode, a pair that names do not show",
                  flags.states),
      {"-o,--out", "DIR", "Save each finding there, as a folder that check accepts",
       [&](Text text) { flags.out = text; }},
      html_option(flags.html),
      json_option(flags.json)};
}

}  // namespace

Verb check_verb() {
  const auto flags = std::make_shared<CheckFlags>();
  Verb verb{"check", "Does this backend compute this model correctly?",
            "  ulpine check model.onnx\n"
            "  ulpine check model.onnx -b ort -b tvm --dim batch=4 --samples 10\n"
            "  ulpine check model.onnx --input x.npy --got y_from_phone.npy\n"
            "  ulpine check models/ --known known.txt --junit report.xml",
            concatenated({worth_repeating(model_options(*flags, kDefaultBackend), flags->repeated),
                          own_options(*flags),
                          worth_repeating(judging_options(flags->judging), flags->repeated),
                          worth_repeating(limit_options(flags->limits), flags->repeated)}),
            [flags] { return check(*flags); }};
  verb = with_compiler_aliases(std::move(verb), *flags);
  return with_gates(std::move(verb), flags->baseline, flags->known, *flags);
}

}  // namespace ulpine
