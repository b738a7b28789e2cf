#include "tools/scan/commands.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <ranges>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/json.h"

namespace ulpine::scan {
namespace {

// Moves `at` past the closing quote.
void read_quoted(std::string_view text, size_t& at, std::string& word) {
  const char quote = text[at++];
  for (; at < text.size() && text[at] != quote; ++at) {
    if (quote == '"' && text[at] == '\\' && at + 1 < text.size() &&
        std::string_view("\"\\$`\n").find(text[at + 1]) != std::string_view::npos) {
      if (text[++at] == '\n') continue;
    }
    word += text[at];
  }
  if (at++ == text.size()) refuse("a {} quote is never closed", quote == '"' ? "double" : "single");
}

enum class Syntax {
  arguments,
  script,    // in which ; && || and | are words, even without spaces
  subshell,  // a script that ends at its )
};

// Moves `at` to the end.
Words read_words(std::string_view text, size_t& at, Syntax syntax) {
  const bool in_brackets = syntax == Syntax::subshell;
  Words words;
  std::string word;
  bool begun = false;
  const auto finish = [&] {
    if (std::exchange(begun, false)) words.push_back(std::exchange(word, {}));
  };
  while (at < text.size() && !(in_brackets && (text[at] == ')' || text[at] == '\n'))) {
    const char letter = text[at];
    if (letter == '\\' && at + 1 < text.size()) {
      if (text[at + 1] != '\n') {
        word += text[at + 1];
        begun = true;
      }
      at += 2;
    } else if (letter == '"' || letter == '\'') {
      read_quoted(text, at, word);
      begun = true;
    } else if (syntax != Syntax::arguments &&
               (letter == ';' || letter == '|' || text.substr(at, 2) == "&&")) {
      finish();
      const size_t length = letter != ';' && text.substr(at + 1).starts_with(letter) ? 2 : 1;
      words.emplace_back(text.substr(at, length));
      at += length;
    } else if (std::isspace(static_cast<unsigned char>(letter)) != 0) {
      finish();
      ++at;
    } else {
      word += text[at++];
      begun = true;
    }
  }
  if (in_brackets && (at == text.size() || text[at] != ')')) refuse("the command is cut short");
  finish();
  return words;
}

// Higher for the likelier command to be the one that compiles `file`.
auto likelihood(const Words& part, const std::string& file) {
  const bool has_compiler = std::ranges::any_of(part, is_compiler);
  const bool only_compiles = std::ranges::count(part, "-c") > 0;
  const bool has_file = std::ranges::count(part, base_name(file), base_name) > 0;
  return std::tuple(has_file && (has_compiler || only_compiles), has_compiler, only_compiles,
                    part.size());
}

// Of "cd build && nvcc -c a.cu && touch a.done", keeps the part that compiles.
void keep_compiling_part(CompileCommand& command) {
  const auto separates = [](const std::string& word) {
    return word == "&&" || word == "||" || word == ";" || word == "|";
  };
  const Words words = std::exchange(command.words, {});
  std::filesystem::path directory = command.directory;
  for (auto start = words.begin(); start != words.end();) {
    const auto end = std::find_if(start, words.end(), separates);
    const Words part(start, end);
    start = end == words.end() ? end : end + 1;
    if (part.size() == 2 && part[0] == "cd") {
      directory /= part[1];
    } else if (likelihood(part, command.file) > likelihood(command.words, command.file)) {
      command.words = part;
      command.directory = directory;
    }
  }
}

// As in "2026-01-02T03:04:05.678Z ", "[03:04:05] " or "(03:04:05) ", which CI puts before each
// line.
size_t timestamp_length(std::string_view line) {
  const size_t start = line.starts_with('[') || line.starts_with('(') ? 1 : 0;
  const size_t end = std::min(line.find_first_not_of("0123456789:.,-+/TZ ", start), line.size());
  const size_t colon = line.substr(0, end).find(':');
  if (colon == line.npos || colon + 3 >= end || line[colon + 3] != ':') return 0;
  if (start == 0) return std::min(line.find(' ', colon), line.size());
  return end < line.size() && (line[end] == ']' || line[end] == ')') ? end + 1 : 0;
}

std::string without_timestamps(std::string_view log) {
  std::string text;
  for (const auto part : std::views::split(log, '\n')) {
    std::string_view line(part.begin(), part.end());
    if (line.ends_with('\r')) line.remove_suffix(1);
    text.append(line.substr(timestamp_length(line))).push_back('\n');
  }
  return text;
}

std::string text_at(const nlohmann::json& entry, const char* key) {
  if (!entry.contains(key)) refuse("it has no \"{}\"", key);
  if (!entry[key].is_string()) refuse("its \"{}\" is not a string", key);
  return entry[key];
}

CompileCommand read_entry(const nlohmann::json& entry) {
  if (!entry.is_object()) refuse("it is not an object");
  CompileCommand command{text_at(entry, "directory"), text_at(entry, "file"), {}};
  if (entry.contains("arguments")) {
    const nlohmann::json& words = entry["arguments"];
    if (!words.is_array() || !std::ranges::all_of(words, &nlohmann::json::is_string)) {
      refuse("its \"arguments\" are not a list of strings");
    }
    command.words = words.get<Words>();
  } else if (entry.contains("command")) {
    size_t at = 0;
    command.words = read_words(text_at(entry, "command"), at, Syntax::script);
  } else {
    refuse(R"(it has neither "command" nor "arguments")");
  }
  keep_compiling_part(command);
  if (command.file.empty()) refuse("its \"file\" is empty");
  if (command.words.empty()) refuse("its command is empty");
  return command;
}

}  // namespace

Words split_words(std::string_view text) {
  size_t at = 0;
  return read_words(text, at, Syntax::arguments);
}

bool is_compiler(std::string_view word) {
  std::string_view name = base_name(word);
  if (word.starts_with('-') || word.find('=') != word.npos) return false;
  if (name.find("nvcc") != name.npos || name.starts_with("crosstool_wrapper")) return true;
  name = name.substr(0, name.find_last_not_of("0123456789.-") + 1);
  constexpr std::string_view kNames[] = {"cc", "c++", "gcc", "g++", "clang", "clang++"};
  return std::ranges::count(kNames, name.substr(name.rfind('-') + 1)) > 0;
}

Words compiling_part(std::string_view script, const std::string& file) {
  size_t at = 0;
  CompileCommand command{.file = file, .words = read_words(script, at, Syntax::script)};
  keep_compiling_part(command);
  return command.words;
}

std::vector<CompileCommand> parse_compile_commands(std::string_view text) {
  nlohmann::json entries;
  try {
    entries = nlohmann::json::parse(text, nullptr, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view why = error.what();
    refuse("it is not valid JSON: {}", why.substr(why.find("] ") + 2, 200));
  }
  if (!entries.is_array()) refuse("it is not a list of compile commands");
  std::vector<CompileCommand> commands;
  for (const nlohmann::json& entry : entries) {
    commands.push_back(
        naming(fmt::format("entry {}", commands.size() + 1), [&] { return read_entry(entry); }));
  }
  return commands;
}

std::vector<CompileCommand> parse_bazel_log(std::string_view log) {
  const std::string plain = without_timestamps(log);
  const std::string_view text = plain;
  std::vector<CompileCommand> commands;
  for (size_t at = 0; (at = text.find("(cd ", at)) != std::string_view::npos;) {
    const size_t start = at++;
    const size_t before = text.substr(0, start).find_last_not_of(" \t");
    if (before != std::string_view::npos && text[before] != '\n') continue;
    try {
      CompileCommand command{.words = read_words(text, at, Syntax::subshell)};
      keep_compiling_part(command);
      commands.push_back(std::move(command));
    } catch (const InputError& error) {
      refuse("line {}: {}", std::ranges::count(text.substr(0, start), '\n') + 1, error.what());
    }
  }
  return commands;
}

}  // namespace ulpine::scan
