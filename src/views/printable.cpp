#include "views/printable.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/text_encoding.h"

namespace ulpine {
namespace {

bool is_mere_text(char32_t code) {
  const auto within = [code](char32_t low, char32_t high) { return code >= low && code <= high; };
  const bool steers =
      code < 0x20 || within(0x7f, 0x9f) || within(0x2028, 0x202e) || within(0x2066, 0x2069);
  const bool xml_forbids = within(0xfffe, 0xffff);
  return !steers && !xml_forbids;
}

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=:,./@%").find(c) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  // Only between $' and ' does a shell read the escapes that printable() writes.
  const bool has_escapes = printable(word) != word;
  std::string quoted = has_escapes ? "$'" : "'";
  for (const char letter : word) {
    if (has_escapes && (letter == '\'' || letter == '\\')) quoted += '\\';
    quoted += letter == '\'' && !has_escapes ? "'\\''" : std::string(1, letter);
  }
  return printable(quoted) + "'";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<char32_t> code = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (code && is_mere_text(*code)) {
      shown += bytes;
    } else {
      for (const unsigned char byte : bytes) shown += fmt::format("\\x{:02x}", byte);
    }
  }
  return shown;
}

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

std::string printable_lines(std::string_view text, std::string_view indent) {
  std::string shown;
  for (const std::string_view part : split_on(text, '\n')) {
    if (trim(part).empty()) continue;
    std::string line(part);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    std::ranges::replace(line, '\t', ' ');
    shown += fmt::format("{}{}\n", indent, printable(line));
  }
  return shown;
}

std::string ulpine_command(std::span<const std::string> words) {
  std::string command = "ulpine";
  for (const std::string& word : words) command += " " + shell_word(word);
  return command;
}

std::string as_operand(const std::string& path) {
  return path.starts_with('-') ? "./" + path : path;
}

std::string grouped(long long count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", grouped(count / 1000), count % 1000);
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

}  // namespace ulpine
