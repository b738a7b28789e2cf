#include "cli/converter_modes.h"

#include <memory>
#include <set>

#include "api/reduce_pair.h"
#include "base/error.h"

namespace ulpine {
namespace {

struct ConverterFlags {
  std::optional<std::string> through;
  std::set<std::string> given;

  void allow_only(std::set<std::string_view> names) const {
    names.insert(
        {"-o,--out", "--time", "--seed", "--json", "-j,--jobs", "--timeout", "--max-memory"});
    for (const std::string& name : given) {
      if (!names.contains(name))
        refuse("{} has no use when a converter is tested", name.substr(name.rfind(',') + 1));
    }
  }
};

std::shared_ptr<const ConverterFlags> add_through(Verb& verb, std::string help) {
  const auto flags = std::make_shared<ConverterFlags>();
  for (Option& option : verb.options) {
    option.take = [flags, name = option.names, take = option.take](const std::string& text) {
      flags->given.insert(name);
      take(text);
    };
  }
  verb.options.push_back({"--through", "COMMAND", std::move(help),
                          [flags](const std::string& text) { flags->through = text; }});
  return flags;
}

}  // namespace

Verb with_converter_mode(Verb reduce, const Flags<ReduceRequest>& flags) {
  reduce.options.front().help += ". Or two, which compare finds to differ";
  reduce.examples += "\n  ulpine reduce model.onnx --through 'onnxslim {in} {out}' -o bug/";
  const auto converter = add_through(
      reduce, "Reduce for a converter: a shell command that reads {in} and writes {out}");
  reduce.run = [&flags, converter, usual = reduce.run] {
    if (!converter->through && flags.models.size() < 2) return usual();
    converter->allow_only({"MODEL", "--input", "--shape", "--dim", "--samples"});
    const auto reply = perform_on_pair(flags, converter->through, terminal_hooks());
    print(flags.json ? pair_reduce_json(reply.report)
                     : pair_reduce_text(reply.report, stdout_style()));
    return reply.status;
  };
  return reduce;
}

Verb with_converter_mode(Verb fuzz, Flags<FuzzRequest>& flags) {
  fuzz.examples += "\n  ulpine fuzz --through 'onnxslim {in} {out}' --time 600 -o bugs";
  const auto converter =
      add_through(fuzz, "Test a converter: a shell command that reads {in} and writes {out}");
  fuzz.run = [&flags, converter, usual = fuzz.run] {
    if (converter->through) {
      converter->allow_only({"--count", "--ops", "--dtypes", "--nodes", "--tests", "--corpus",
                             "--known", "--shard", "--html"});
    }
    flags.through = converter->through;
    return usual();
  };
  return fuzz;
}

}  // namespace ulpine
