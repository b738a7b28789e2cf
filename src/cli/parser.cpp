// The only file that sees CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/completion.h"
#include "cli/console.h"
#include "cli/verb.h"
#include "judge/environment.h"

namespace ulpine {
namespace {

using Verbs = std::vector<const Verb*>;

void spell_with_dashes(std::vector<std::string>& arguments) {
  for (std::string& argument : arguments) {
    if (argument == "--") return;
    if (argument.starts_with("--")) {
      std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
    }
  }
}

std::string long_name(const Option& option) {
  return option.names.substr(option.names.rfind(',') + 1);
}

void add_option(CLI::App& app, const Option& option) {
  if (option.value.empty()) {
    app.add_flag_callback(option.names, [&option] { option.take({}); }, option.help);
    return;
  }
  const auto take_all = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) {
        if (value.empty() && option.required && option.value == "DIR")
          refuse("it needs a folder's name");
        option.take(value);
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", long_name(option), error.what()), error.hint());
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.names, CLI::callback_t(take_all), option.help);
  added->required(option.required);
  if (option.repeatable) added->take_all();
  if (option.names.starts_with('-')) {
    added->option_text(option.value);
  } else if (option.repeatable) {
    added->expected(1, -1)->allow_extra_args()->option_text("...");
  }
}

[[noreturn]] void refuse_unknown(std::string_view what, std::string_view word,
                                 std::span<const std::string> known) {
  throw InputError(fmt::format("unknown {} \"{}\"", what, word),
                   fmt::format("did you mean {}?", nearest_match(word, known)));
}

// CLI11 would take an unknown option's value for a model, and name neither's nearest match.
void refuse_unknown_options(std::span<const Option> options,
                            std::span<const std::string> arguments) {
  std::vector<std::string> known = {"--help"};
  for (const Option& option : options) {
    if (option.names.starts_with('-')) known.push_back(long_name(option));
  }
  for (const std::string& argument : arguments) {
    if (argument == "--") return;
    const std::string name = argument.substr(0, argument.find('='));
    if (name.starts_with("--") && std::ranges::find(known, name) == known.end()) {
      refuse_unknown("option", name, known);
    }
    // CLI11 would take the next word, even an option, for its value.
    if (name.starts_with("--") && argument == name + "=") refuse("{} needs a value", argument);
  }
}

void refuse_unknown_words(const Verbs& verbs, std::span<const std::string> arguments) {
  if (arguments.empty() || arguments.front().starts_with('-')) return;
  const auto verb = std::ranges::find(verbs, arguments.front(), &Verb::name);
  if (verb == verbs.end()) {
    std::vector<std::string> known;
    for (const Verb* other : verbs) known.push_back(other->name);
    refuse_unknown("verb", arguments.front(), known);
  }
  refuse_unknown_options((*verb)->options, arguments);
}

}  // namespace

void apply_options(std::vector<Option> options, std::vector<std::string> arguments) {
  spell_with_dashes(arguments);
  refuse_unknown_options(options, arguments);
  CLI::App app;
  app.set_help_flag();
  for (Option& option : options) {
    option.repeatable = true;
    add_option(app, option);
  }
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
}

const Verb* parse_command_line(std::span<const Verb> verbs, std::vector<std::string> arguments) {
  // Completion is the parser's own verb, as it describes all of them. It outlives this call.
  static Verbs all;
  static const Verb completion = completion_verb(all);
  all.clear();
  for (const Verb& verb : verbs) all.push_back(&verb);
  all.push_back(&completion);

  spell_with_dashes(arguments);
  refuse_unknown_words(all, arguments);

  CLI::App app("Finds wrong numbers in deep-learning compilers and runtimes.", "ulpine");
  app.set_version_flag("--version", fmt::format("ulpine {}", ulpine_version()));
  app.require_subcommand(1);
  app.footer("Exit status: 0 all ok; 1 a finding; 2 bad usage or input; 3 could not be judged.");
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->right_column_width(68);
  const auto is_named = [&](const Verb* verb) {
    return !arguments.empty() && arguments.front() == verb->name;
  };
  const bool names_verb = std::ranges::any_of(all, is_named);
  for (const Verb* verb : all) {
    if (names_verb && !is_named(verb)) continue;  // which would take milliseconds
    CLI::App* command = app.add_subcommand(verb->name, verb->summary);
    command->footer("Examples:\n" + verb->examples);
    for (const Option& option : verb->options) add_option(*command, option);
  }

  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    print(fmt::format("{}\n", version.what()));
    return nullptr;
  } catch (const CLI::Success&) {
    print(app.help());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const auto named = app.get_subcommands();
    if (named.empty()) throw InputError("name a verb, such as check", "see ulpine --help");
    throw InputError(error.what(), fmt::format("see ulpine {} --help", named.front()->get_name()));
  }
  return *std::ranges::find(all, app.get_subcommands().front()->get_name(), &Verb::name);
}

}  // namespace ulpine
