#include <limits>
#include <memory>

#include "api/replay.h"
#include "cli/common_options.h"
#include "cli/gate_options.h"
#include "cli/output.h"
#include "cli/values.h"
#include "views/json/json.h"

namespace ulpine {
namespace {

using ReplayFlags = Flags<ReplayRequest>;

ExitStatus replay(const ReplayFlags& flags) {
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? replay_json(reply.report) : replay_text(reply.report, stdout_style()));
  write_junit_if_asked(flags, reply.report);
  return finish(reply, flags, "replay", replay_json);
}

std::vector<Option> own_options(ReplayFlags& flags) {
  using Text = const std::string&;
  constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
  return {{.names = "DIR",
           .value = "DIR",
           .help = "A campaign, one of its findings, or a pack",
           .take = [&](Text text) { flags.source = text; },
           .required = true},
          {"-b,--backend", "SPEC",
           "Other backends, or versions from the oldest. Default: the recorded one",
           [&](Text text) { flags.backends.push_back(parse_spec(text)); }, true},
          {"--through", "COMMAND", "The converter, for a campaign that tested one",
           [&](Text text) { flags.target.through = text; }},
          {"--test", "K", "Only that test of the campaign, counted from 0",
           [&](Text text) { flags.test = parse_whole_number(text, 0, kLargest); }},
          {"--err-model-id", "ID", "Only the mutant of that id, as it ran for output_diff.txt",
           [&](Text text) {
             flags.test = parse_whole_number(text, 1, kLargest) - 1;
             flags.as_listed = true;
           }},
          switch_option("--all-tests", "Every test, and not only the findings", flags.all_tests),
          {"-o,--out", "DIR", "Save that one test, as a folder that check and reduce accept",
           [&](Text text) { flags.out = text; }},
          {"--got", "FILE", "The results of a pack, from its run.py",
           [&](Text text) { flags.got = text; }},
          trust_option(flags.target.trusts_all),
          html_option(flags.html),
          json_option(flags.json)};
}

}  // namespace

Verb replay_verb() {
  const auto flags = std::make_shared<ReplayFlags>();
  Verb verb{"replay", "Run a campaign's findings or tests again, and say what is fixed",
            "  ulpine replay campaign -b ort:python=~/nightly/bin/python\n"
            "  ulpine replay campaign --test 1234 -o case",
            concatenated({own_options(*flags), limit_options(flags->limits)}),
            [flags] { return replay(*flags); }};
  return with_gates(std::move(verb), flags->target.baseline, flags->known, *flags);
}

}  // namespace ulpine
