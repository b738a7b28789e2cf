#include <algorithm>
#include <memory>

#include "api/bisect.h"
#include "artifacts/folders/folders.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/search_options.h"
#include "views/json/json.h"
#include "views/search_text.h"

namespace ulpine {
namespace {

using BisectFlags = Flags<BisectRequest>;

SearchMode parse_mode(std::string_view text) {
  std::string name = lowercase(text);
  std::ranges::replace(name, '_', '-');
  if (name != "fixed-start" && name != "uniform")
    refuse("\"{}\" is not fixed-start or uniform", text);
  return name == "uniform" ? SearchMode::uniform : SearchMode::fixed_start;
}

ExitStatus run_bisect(BisectFlags& flags) {
  std::vector<std::string> repeated = words_to_repeat(flags, flags.repeated);
  repeated.insert(repeated.end(), {"-o", free_path("bug")});
  flags.illustrated = !flags.html.empty();
  auto reply = perform(flags, terminal_hooks());
  reply.report.repeated = std::move(repeated);
  print(flags.json ? bisect_json(reply.report) : bisect_text(reply.report, stdout_style()));
  return finish(reply, flags, "bisect", bisect_json);
}

std::vector<Option> own_options(BisectFlags& flags) {
  using Text = const std::string&;
  return {
      {"--mode", "fixed-start|uniform",
       "Search by ever longer beginnings of the model (default), or by equal segments",
       [&](Text text) { flags.search.mode = parse_mode(text); }},
      list_option("--got", "[NAME=]FILE",
                  "Search inner values that were saved elsewhere, and run no backend", flags.got),
      switch_option("--all", "Go on past each suspect, and list every faulty place",
                    flags.search.all),
      {"--emit-test", "FILE", "Write a unit test of the suspect that runs without ulpine",
       [&](Text text) { flags.test_file = text; }},
      {"--framework", "NAME", "Of that test: paddle, torch, jax or onnxruntime (default)",
       [&](Text text) { flags.test.framework = text; }},
      switch_option("--synthetic", "That test draws its tensors, and holds none of yours",
                    flags.test.synthetic),
      {"--node", "NAME", "Write that test for this node, with no search",
       [&](Text text) { flags.node = text; }},
      html_option(flags.html)};
}

}  // namespace

Verb bisect_verb() {
  const auto flags = std::make_shared<BisectFlags>();
  return {"bisect", "At which node, and in which compiler pass, does it go wrong?",
          "  ulpine bisect model.onnx\n"
          "  ulpine bisect model.onnx -b tvm:passes=FuseOps+FuseTIR --all --samples 5\n"
          "  ulpine bisect model.onnx -b paddle --emit-test test_bug.py --framework paddle",
          search_options(*flags, *flags, own_options(*flags)),
          [flags] { return run_bisect(*flags); }};
}

}  // namespace ulpine
