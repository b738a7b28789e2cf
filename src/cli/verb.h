#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "api/common/exit_status.h"

namespace ulpine {

struct Option {
  std::string names;  // "-b,--backend"; a name without dashes is a positional argument
  std::string value;  // its value's name in the help; empty for a switch
  std::string help;
  // Called for each value, in order. An InputError from it is reported under the option's name.
  std::function<void(const std::string&)> take;
  bool repeatable = false;
  bool required = false;
};

inline Option switch_option(std::string names, std::string help, bool& on) {
  return {std::move(names), {}, std::move(help), [&on](const std::string&) { on = true; }};
}

inline Option list_option(std::string names, std::string value, std::string help,
                          std::vector<std::string>& list) {
  return {std::move(names), std::move(value), std::move(help),
          [&list](const std::string& item) { list.push_back(item); }, true};
}

inline std::vector<Option> concatenated(std::initializer_list<std::vector<Option>> lists) {
  std::vector<Option> all;
  for (const std::vector<Option>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

struct Verb {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  std::function<ExitStatus()> run;  // owns what the options write to
};

Verb check_verb();
Verb compare_verb();
Verb run_verb();
Verb bisect_verb();
Verb reduce_verb();
Verb mutate_verb();
Verb fuzz_verb();
Verb replay_verb();
Verb pack_verb();
Verb merge_verb();
Verb bench_verb();
Verb drift_verb();
Verb precision_verb();
Verb scan_verb();
Verb report_verb();
Verb backends_verb();
Verb serve_verb();

// Runs the verb that the arguments name, and prints its result or its refusal.
ExitStatus run_command_line(std::vector<std::string> arguments);

// For flags that a file holds. Any of them may be repeated. Throws InputError.
void apply_options(std::vector<Option> options, std::vector<std::string> arguments);

// Feeds the arguments to the options of the verb that they name, and returns it.
// Returns null after printing help or the version. Throws InputError.
const Verb* parse_command_line(std::span<const Verb> verbs, std::vector<std::string> arguments);

}  // namespace ulpine
