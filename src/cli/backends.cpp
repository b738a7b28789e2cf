#include <memory>

#include "api/backends.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "views/json/json.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

using BackendsFlags = Flags<BackendsRequest>;

ExitStatus backends(const BackendsFlags& flags) {
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? backends_json(reply.report)
                   : backends_text(reply.report, !flags.backends.empty(), stdout_style()));
  return reply.status;
}

}  // namespace

Verb backends_verb() {
  const auto flags = std::make_shared<BackendsFlags>();
  Option named = backend_option(flags->backends, "Show these in full, with their keys and passes");
  named.names = "SPEC";
  return {"backends", "What can I test here, and how do I get the rest?",
          "  ulpine backends\n"
          "  ulpine backends ort tvm:python=/path/to/venv/bin/python",
          concatenated({{named, backend_option(flags->backends, "The same as SPEC"),
                         json_option(flags->json)},
                        limit_options(flags->limits)}),
          [flags] { return backends(*flags); }};
}

}  // namespace ulpine
