#include <memory>

#include "api/run.h"
#include "cli/common_options.h"
#include "cli/output.h"
#include "views/json/json.h"
#include "views/terminal.h"

namespace ulpine {
namespace {

using RunFlags = Flags<RunRequest>;

ExitStatus run(const RunFlags& flags) {
  const auto reply = perform(flags, terminal_hooks());
  print(flags.json ? run_json(reply.report) : run_text(reply.report, stdout_style()));
  return reply.status;
}

std::vector<Option> own_options(RunFlags& flags) {
  return {{.names = "-o,--out",
           .value = "DIR",
           .help = "Gets output_N.npy, and input_N.npy if any was generated; with several models "
                   "or backends, in a folder for each",
           .take = [&](const std::string& text) { flags.out = text; },
           .required = true},
          switch_option("--dump-ir", "Also write the compiler's IR, to DIR/ir", flags.dump_ir),
          json_option(flags.json)};
}

}  // namespace

Verb run_verb() {
  const auto flags = std::make_shared<RunFlags>();
  return {"run", "What does the reference, or a backend, give for these inputs?",
          "  ulpine run model.onnx --input x.npy -o exact/\n"
          "  ulpine run model.onnx -b ort --dump-ir -o out/",
          concatenated({model_options(*flags, "the float64 reference"), own_options(*flags),
                        limit_options(flags->limits)}),
          [flags] { return run(*flags); }};
}

}  // namespace ulpine
