#include "tools/scan/units.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "tools/scan/tools.h"

namespace ulpine::scan {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMoveHint = "if the tree has moved, say where with --path-map OLD=NEW";
constexpr const char* kInputsHint =
    "give compile_commands.json (CMake writes it with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON), the log "
    "of `bazel build --subcommands`, or source files with their flags after --";

// Whole folder names only, at the start of a word or after a flag: -I/old/x, but not /new/old/x.
std::string moved(std::string word, const Selection& selection) {
  for (const auto& [from, to] : selection.moves) {
    for (size_t at = 0; (at = word.find(from, at)) != std::string::npos;) {
      const size_t end = at + from.size();
      const size_t item = word.find_last_of("=, \n", at) + 1;
      const bool starts = word.find('/', item) >= at;
      const bool ends =
          end == word.size() || std::string_view("/,\" \n").find(word[end]) != std::string::npos;
      if (starts && ends) word.replace(at, from.size(), to);
      at += starts && ends ? to.size() : 1;
    }
  }
  return word;
}

bool matches_any(const fs::path& file, const Words& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const bool wild = pattern.find_first_of("*?") != std::string::npos;
    return wild ? fnmatch(("*" + pattern).c_str(), file.c_str(), 0) == 0
                : file.string().find(pattern) != std::string::npos;
  });
}

bool is_chosen(const fs::path& file, const Selection& selection) {
  return !matches_any(file, selection.exclude) &&
         (selection.only.empty() || matches_any(file, selection.only));
}

std::vector<CompileCommand> read_commands(const fs::path& path) {
  const std::string text = read_text(path);
  try {
    const std::string_view start = trim(text);
    const bool bracketed = start.starts_with('[') && trim(start.substr(1)).starts_with('{');
    if (extension_of(path) == ".json" || bracketed) return parse_compile_commands(text);
    std::vector<CompileCommand> commands = parse_bazel_log(text);
    if (commands.empty()) refuse("it is not source, IR, a database or a log with commands in it");
    return commands;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()), kInputsHint);
  }
}

Unit unit_for(CompileCommand command, const fs::path& origin, const Selection& selection) {
  Unit unit{.directory = (origin / moved(command.directory, selection)).lexically_normal()};
  command.file = moved(command.file, selection);
  for (std::string& word : command.words) word = moved(word, selection);
  command.words.insert(command.words.end(), selection.flags.begin(), selection.flags.end());
  try {
    unit.recipe = rewrite(command, [&](const std::string& name) {
      try {
        return moved(read_text(unit.directory / name), selection);
      } catch (const InputError& error) {
        unit.problem = error.what();
        unit.hint = "the build writes its response files: run it, or else use --path-map OLD=NEW";
        return std::string();
      }
    });
  } catch (const InputError& error) {
    unit.problem = error.what();
    const auto named = std::ranges::find_if(command.words, [](const std::string& word) {
      return !word.starts_with('-') && !language_of_file(word).empty();
    });
    if (command.file.empty() && named != command.words.end()) command.file = *named;
    unit.recipe = {.source = command.file, .language = language_of_file(command.file)};
  }
  unit.file = (unit.directory / unit.recipe.source).lexically_normal();
  // Bazel keeps the whole of a long command, its source too, in a response file.
  if (unit.recipe.source.empty() && !unit.problem.empty()) {
    for (const std::string& word : command.words) {
      if (word.starts_with('@') && word.ends_with(".o.params")) {
        unit.file = unit.directory / word.substr(1);
        unit.recipe = {.source = word.substr(1), .language = "c++"};
      }
    }
  }
  return unit;
}

void check_presence(Unit& unit) {
  if (!is_there(unit.file)) {
    unit.problem = fmt::format("{} does not exist", unit.file.string());
    unit.hint = fmt::format("{}; if the build generates it, build first", kMoveHint);
  } else if (!is_there(unit.directory)) {
    // A build folder that was deleted matters only to relative paths.
    unit.recipe.source = unit.file;
    unit.directory = unit.file.parent_path();
  }
}

// Adds the files in other languages to `foreign`.
std::vector<Unit> units_in(fs::path input, const Selection& selection,
                           std::set<fs::path>& foreign) {
  std::error_code ignored;
  if (fs::is_directory(input, ignored)) {
    if (!is_there(input / "compile_commands.json")) {
      throw InputError(fmt::format("{} is a folder without compile_commands.json", input.string()),
                       kInputsHint);
    }
    input /= "compile_commands.json";
  }
  if (!is_there(input)) refuse("{} does not exist", input.string());
  const fs::path here = fs::current_path();
  const fs::path file = (here / input).lexically_normal();
  if (extension_of(input) == ".ll" || extension_of(input) == ".bc") return {{file, here}};
  if (!language_of_file(input.string()).empty()) {
    CompileCommand command{here, file, {"cc"}};
    if (input.string().ends_with(".cu.cc")) command.words.emplace_back("-xcuda");
    Unit unit = unit_for(command, here, {.flags = selection.flags});
    if (!unit.problem.empty()) refuse("the flags after --: {}", unit.problem);
    if (unit.recipe.language.empty()) refuse("-x must be c, c++ or cuda");
    return {unit};
  }
  std::vector<Unit> units;
  for (CompileCommand& command : read_commands(input)) {
    Unit unit = unit_for(std::move(command), file.parent_path(), selection);
    if (unit.recipe.source.empty()) continue;
    if (unit.recipe.language.empty()) {
      foreign.insert(unit.file);
      continue;
    }
    check_presence(unit);
    units.push_back(std::move(unit));
  }
  if (units.empty()) {
    throw InputError(fmt::format("{} has no command that compiles C, C++ or CUDA", input.string()),
                     "Bazel prints only the commands that it runs, so take its log from a clean "
                     "build; CMake writes its database when it configures");
  }
  if (std::ranges::none_of(units, [](const Unit& unit) { return is_there(unit.file); })) {
    throw InputError(fmt::format("{}: none of its source files exists, such as {}", input.string(),
                                 units.front().file.string()),
                     kMoveHint);
  }
  return units;
}

}  // namespace

Units gather_units(const Selection& selection) {
  Units gathered;
  std::set<Unit> seen;
  std::set<fs::path> foreign;
  for (const std::string& input : selection.inputs) {
    for (Unit& unit : units_in(input, selection, foreign)) {
      if (!seen.insert(unit).second) continue;
      if (!is_chosen(unit.file, selection)) {
        ++gathered.left_out;
      } else {
        gathered.units.push_back(std::move(unit));
      }
    }
  }
  if (gathered.units.empty()) {
    throw InputError(fmt::format("--only and --exclude leave none of {} files", gathered.left_out),
                     fmt::format("they match absolute paths, such as {}",
                                 seen.empty() ? "" : seen.begin()->file.string()));
  }
  gathered.left_out += foreign.size();
  std::erase_if(foreign, [&](const fs::path& file) { return !is_chosen(file, selection); });
  if (!foreign.empty()) {
    gathered.warning =
        fmt::format("files that are not compiled as C, C++ or CUDA are left out: {}{}",
                    foreign.begin()->string(),
                    foreign.size() > 1 ? fmt::format(" and {} more", foreign.size() - 1) : "");
  }
  return gathered;
}

}  // namespace ulpine::scan
