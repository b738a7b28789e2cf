#include <memory>

#include "api/reduce.h"
#include "cli/converter_modes.h"
#include "cli/search_options.h"
#include "cli/values.h"
#include "tools/mutate/folder.h"
#include "views/json/json.h"
#include "views/search_text.h"

namespace ulpine {
namespace {

struct ReduceFlags : Flags<ReduceRequest> {
  std::optional<int64_t> mutant;
};

ExitStatus run_reduce(ReduceFlags& flags) {
  if (flags.mutant) flags.models.front() = mutant_path(flags.models.front(), *flags.mutant);
  flags.illustrated = !flags.html.empty();
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? reduce_json(reply.report) : reduce_text(reply.report, stdout_style()));
  return finish(reply, flags, "reduce", reduce_json);
}

std::vector<Option> own_options(ReduceFlags& flags) {
  using Text = const std::string&;
  return {{.names = "-o,--out",
           .value = "DIR",
           .help = "The folder to write",
           .take = [&](Text text) { flags.out = text; },
           .required = true},
          {"--test", "COMMAND",
           "Let this shell command decide. It is given a candidate's folder, and exits with 0 "
           "while the bug is there",
           [&](Text text) { flags.test = text; }},
          {"--err-model-id", "ID", "MODEL is a folder of mutants; take the one of that id",
           [&](Text text) { flags.mutant = parse_whole_number(text, 1, INT64_MAX); }},
          {"--time", "SECONDS", "Stop then, with the best so far",
           [&](Text text) { flags.seconds = parse_amount(text); }},
          html_option(flags.html)};
}

}  // namespace

Verb reduce_verb() {
  const auto flags = std::make_shared<ReduceFlags>();
  Verb verb{"reduce", "What is the smallest model that still shows it, as a report to file?",
            "  ulpine reduce model.onnx -o bug/\n"
            "  ulpine reduce model.onnx -b iree:opt=O3 --input x.npy --time 600 -o bug/\n"
            "  ulpine reduce model.onnx --test ./still_fails.sh -o bug/",
            search_options(*flags, *flags, own_options(*flags)),
            [flags] { return run_reduce(*flags); }};
  return with_converter_mode(with_compiler_aliases(std::move(verb), *flags), *flags);
}

}  // namespace ulpine
