#include "cli/completion.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "backend/spec.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/console.h"

namespace ulpine {
namespace {

using Verbs = std::vector<const Verb*>;

// What can follow an option: these words, or paths, or what cannot be guessed.
struct Values {
  std::string words;
  bool paths = false;
};

Values values_of(const Option& option) {
  if (option.value == "SPEC") {
    std::vector<std::string_view> names;
    for (const BackendKind& kind : all_backends()) names.push_back(kind.name);
    return {fmt::to_string(fmt::join(names, " "))};
  }
  for (const char* word : {"FILE", "DIR", "PATH", "MODEL", "SHARD", "SUITE", "VALUE", "COMMAND"}) {
    if (option.value.find(word) != std::string::npos) return {.paths = true};
  }
  if (option.value.find('|') == std::string::npos) return {.paths = !option.names.starts_with('-')};
  return {fmt::to_string(fmt::join(split_list(option.value, "|"), " "))};
}

std::vector<std::string> flags_of(const Option& option) {
  return option.names.starts_with('-') ? split_list(option.names, ",") : std::vector<std::string>();
}

Values positional_values(const Verb& verb) {
  const auto found = std::ranges::find_if(
      verb.options, [](const Option& option) { return flags_of(option).empty(); });
  return found == verb.options.end() ? Values() : values_of(*found);
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

std::string bash_action(const Values& values) {
  return values.paths ? "compopt -o default 2>/dev/null" : fmt::format("words='{}'", values.words);
}

std::string bash(const Verbs& verbs) {
  std::string names;
  std::string cases;
  for (const Verb* verb : verbs) {
    names += verb->name + " ";
    cases += fmt::format("    {})\n      case $previous in\n", verb->name);
    std::string all = "--help";
    for (const Option& option : verb->options) {
      const std::vector<std::string> flags = flags_of(option);
      for (const std::string& flag : flags) all += " " + flag;
      if (flags.empty() || option.value.empty()) continue;
      cases +=
          fmt::format("        {}) {} ;;\n", fmt::join(flags, "|"), bash_action(values_of(option)));
    }
    cases += fmt::format(
        "        *) if [[ $current == -* ]]; then words='{}'; else {}; fi ;;\n      esac ;;\n", all,
        bash_action(positional_values(*verb)));
  }
  return fmt::format(
      R"sh(_ulpine() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  if [[ $current == = ]]; then current=; fi
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then words='{}--help --version'; else case ${{COMP_WORDS[1]}} in
{}  esac fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _ulpine ulpine
)sh",
      names, cases);
}

std::string zsh_quoted(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

std::string zsh_action(const Values& values) {
  return values.paths ? "_files" : values.words.empty() ? " " : fmt::format("({})", values.words);
}

std::string zsh(const Verbs& verbs) {
  std::string names;
  std::string cases;
  for (const Verb* verb : verbs) {
    names += fmt::format("\n    {}", zsh_quoted(verb->name + ":" + verb->summary));
    cases += fmt::format("    {}) _arguments '--help[Show the options and examples]'", verb->name);
    for (const Option& option : verb->options) {
      const bool valued = !option.value.empty();
      for (const std::string& flag : flags_of(option)) {
        std::string spec =
            fmt::format("{}{}{}[{}]", option.repeatable ? "*" : "", flag,
                        valued && flag.starts_with("--") ? "=" : "", escaped(option.help, "[]:\\"));
        if (valued) {
          spec += fmt::format(":{}:{}", escaped(option.value, ":"), zsh_action(values_of(option)));
        }
        cases += " \\\n      " + zsh_quoted(spec);
      }
    }
    cases += fmt::format(" \\\n      '*: :{}' ;;\n", zsh_action(positional_values(*verb)));
  }
  return fmt::format(R"sh(#compdef ulpine
_ulpine() {{
  local -a verbs=({})
  if ((CURRENT == 2)); then _describe verb verbs; return; fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _ulpine "$@"; else compdef _ulpine ulpine; fi
)sh",
                     names, cases);
}

std::string fish_action(const Values& values) {
  return values.paths ? " -F" : values.words.empty() ? "" : fmt::format(" -a '{}'", values.words);
}

std::string fish(const Verbs& verbs) {
  std::string text =
      "function __ulpine_verb\n"
      "    set -l words (commandline -opc)\n"
      "    test \"$words[2]\" = \"$argv[1]\"\n"
      "end\n"
      "complete -c ulpine -f -l help\n"
      "complete -c ulpine -f\n";
  for (const Verb* verb : verbs) {
    text += fmt::format("complete -c ulpine -n __ulpine_verb -a {} -d '{}'\n", verb->name,
                        escaped(verb->summary, "'\\"));
    const std::string head = fmt::format("complete -c ulpine -n '__ulpine_verb {}'", verb->name);
    text += head + fish_action(positional_values(*verb)) + "\n";
    for (const Option& option : verb->options) {
      if (flags_of(option).empty()) continue;
      text += head;
      for (const std::string& flag : flags_of(option)) {
        text += flag.starts_with("--") ? " -l " + flag.substr(2) : " -s " + flag.substr(1);
      }
      const Values values = values_of(option);
      if (!option.value.empty()) text += (values.paths ? " -r" : " -x") + fish_action(values);
      text += fmt::format(" -d '{}'\n", escaped(option.help, "'\\"));
    }
  }
  return text;
}

}  // namespace

Verb completion_verb(const Verbs& verbs) {
  const auto write = std::make_shared<std::string (*)(const Verbs&)>();
  const auto choose = [write](const std::string& shell) {
    *write = shell == "bash" ? bash : shell == "zsh" ? zsh : shell == "fish" ? fish : nullptr;
    if (*write == nullptr) refuse("\"{}\" is not bash, zsh or fish", shell);
  };
  return {"completion",
          "Print a script that completes verbs and options in your shell",
          "  ulpine completion bash > ~/.local/share/bash-completion/completions/ulpine\n"
          "  ulpine completion zsh > \"${fpath[1]}/_ulpine\"\n"
          "  ulpine completion fish > ~/.config/fish/completions/ulpine.fish",
          {{.names = "SHELL",
            .value = "bash|zsh|fish",
            .help = "bash, zsh or fish",
            .take = choose,
            .required = true}},
          [write, &verbs] {
            print((*write)(verbs));
            return kAllOk;
          }};
}

}  // namespace ulpine
