#include "views/printable.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "base/text.h"

namespace ulpine {
namespace {

bool is_mere_text(char32_t code) {
  const auto within = [code](char32_t low, char32_t high) { return code >= low && code <= high; };
  const bool steers =
      code < 0x20 || within(0x7f, 0x9f) || within(0x2028, 0x202e) || within(0x2066, 0x2069);
  const bool exists = code <= 0x10ffff && !within(0xd800, 0xdfff) && !within(0xfffe, 0xffff);
  return exists && !steers;
}

// The length of the first character; 0 if it is malformed or more than text.
size_t text_prefix(std::string_view text) {
  constexpr std::array<char32_t, 5> kLowestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return is_mere_text(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  return code >= kLowestOfLength[length] && is_mere_text(code) ? length : 0;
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
    const size_t length = text_prefix(text);
    if (length == 0) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    shown += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string printable_lines(std::string_view text, std::string_view indent) {
  std::string shown;
  while (!text.empty()) {
    std::string line(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (trim(line).empty()) continue;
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
