#include "artifacts/repro/literals.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <ranges>
#include <vector>

namespace ulpine::repro {
namespace {

constexpr size_t kLineLength = 100;

// Removes the first character from `text`.
uint32_t take_character(std::string_view& text) {
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(first));
  bool valid = length >= 2 && length <= 4 && length <= text.size();
  uint32_t code = first & (0x7FU >> length);
  for (size_t i = 1; valid && i < length; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    valid = next >> 6 == 2;
    code = code << 6 | (next & 0x3FU);
  }
  valid = valid && code >= kLeastOfLength[length] && code <= 0x10FFFF && code >> 11 != 0xD800 >> 11;
  text.remove_prefix(valid ? length : 1);
  if (valid) return code;
  return first < 0x80 ? first : 0xDC00U + first;
}

std::string printable(std::string_view text, std::string_view also_escaped) {
  std::string result;
  while (!text.empty()) {
    const uint32_t code = take_character(text);
    if (code >= ' ' && code <= '~') {
      if (also_escaped.find(static_cast<char>(code)) != also_escaped.npos) result += '\\';
      result += static_cast<char>(code);
    } else if (code == '\n') {
      result += "\\n";
    } else {
      result += code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
    }
  }
  return result;
}

}  // namespace

std::string text_literal(std::string_view text) {
  return fmt::format("\"{}\"", printable(text, "\"\\"));
}

std::string comment_lines(std::string_view text, size_t indent) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string lines;
  for (const auto line : std::views::split(text, '\n')) {
    lines += fmt::format("{:{}}#{}{}\n", "", indent, line.empty() ? "" : " ",
                         printable({line.begin(), line.end()}, ""));
  }
  return lines;
}

std::string bracketed(std::string_view open, std::span<const std::string> items,
                      std::string_view close, size_t indent, size_t taken) {
  std::string text = fmt::format("{}{}{}", open, fmt::join(items, ", "), close);
  if (items.empty() || indent + taken + text.size() <= kLineLength) return text;
  text = open;
  size_t column = kLineLength;
  for (const std::string& item : items) {
    // Numbers share lines.
    if (item.size() > 24 || column + item.size() + 2 > kLineLength) {
      text += fmt::format("\n{:{}}", "", indent + 3);
      column = indent + 3;
    }
    text += fmt::format(" {},", item);
    column = item.size() > 24 ? kLineLength : column + item.size() + 2;
  }
  return fmt::format("{}\n{:{}}{}", text, "", indent, close);
}

std::string list_of_texts(std::span<const std::string> texts, size_t indent, size_t taken) {
  std::vector<std::string> items(texts.size());
  std::ranges::transform(texts, items.begin(), text_literal);
  return bracketed("[", items, "]", indent, taken);
}

std::string shape_literal(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string base64_literal(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr size_t kBytesPerLine = 69;
  std::string text = "(\n    \"";
  for (size_t at = 0; at < bytes.size(); at += 3) {
    if (at > 0 && at % kBytesPerLine == 0) text += "\"\n    \"";
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i) {
      bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    }
    for (size_t i = 0; i < 4; ++i) {
      text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return text + "\"\n)";
}

}  // namespace ulpine::repro
