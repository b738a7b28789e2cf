#include "cli/gate_options.h"

#include <algorithm>

namespace ulpine {

Option known_option(std::vector<std::filesystem::path>& known) {
  return {"--known", "FILE|DIR", "A list of known bugs, or an earlier campaign; they fail nothing",
          [&known](const std::string& text) { known.emplace_back(text); }, true};
}

Option junit_option(OutputFlags& flags) {
  return {"--junit", "FILE", "Also write a JUnit report",
          [&flags](const std::string& text) { require_junit_place(flags.junit = text); }};
}

Verb with_gates(Verb verb, std::optional<BackendSpec>& baseline,
                std::vector<std::filesystem::path>& known, OutputFlags& flags) {
  verb.options =
      concatenated({verb.options,
                    {{"--baseline", "SPEC", "Only what this backend does better fails the run",
                      [&baseline](const std::string& text) { baseline = parse_spec(text); }},
                     known_option(known),
                     junit_option(flags),
                     {"--git-bisect", "", "For git bisect run: exit with 125 in place of 2 and 3",
                      [](const std::string&) {}}}});
  return verb;
}

bool is_for_git_bisect(std::span<const std::string> arguments) {
  return std::ranges::any_of(arguments, [](const std::string& word) {
    return word == "--git-bisect" || word == "--git_bisect";
  });
}

}  // namespace ulpine
