#include "tools/scan/commands.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"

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

// Reads to the end, or with `in_brackets` to the ) that closes the command, and moves `at` there.
Words read_words(std::string_view text, size_t& at, bool in_brackets) {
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

// Of "cd build && nvcc -c a.cu && touch a.done", keeps the part that compiles.
void keep_compiling_part(CompileCommand& command) {
  const auto separates = [](const std::string& word) {
    return word == "&&" || word == "||" || word == ";" || word == "|";
  };
  Words kept;
  for (auto start = command.words.begin(); start != command.words.end();) {
    const auto end = std::find_if(start, command.words.end(), separates);
    const Words part(start, end);
    start = end == command.words.end() ? end : end + 1;
    if (part.size() == 2 && part[0] == "cd") {
      command.directory = std::filesystem::path(command.directory) / part[1];
    } else if (part.size() > kept.size()) {
      kept = part;
    }
  }
  command.words = std::move(kept);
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
    command.words = split_words(text_at(entry, "command"));
    keep_compiling_part(command);
  } else {
    refuse(R"(it has neither "command" nor "arguments")");
  }
  if (command.file.empty()) refuse("its \"file\" is empty");
  if (command.words.empty()) refuse("its command is empty");
  return command;
}

}  // namespace

Words split_words(std::string_view text) {
  size_t at = 0;
  return read_words(text, at, false);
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

std::vector<CompileCommand> parse_bazel_log(std::string_view text) {
  std::vector<CompileCommand> commands;
  for (size_t at = 0; (at = text.find("(cd ", at)) != std::string_view::npos;) {
    const size_t start = at++;
    const size_t before = text.substr(0, start).find_last_not_of(" \t");
    if (before != std::string_view::npos && text[before] != '\n') continue;
    try {
      CompileCommand command{.words = read_words(text, at, true)};
      keep_compiling_part(command);
      commands.push_back(std::move(command));
    } catch (const InputError& error) {
      refuse("line {}: {}", std::ranges::count(text.substr(0, start), '\n') + 1, error.what());
    }
  }
  return commands;
}

}  // namespace ulpine::scan
