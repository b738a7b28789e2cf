#include "artifacts/repro/literals.h"

#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <vector>

#include "base/text_encoding.h"

namespace ulpine::repro {
namespace {

constexpr size_t kLineLength = 100;

std::string printable(std::string_view text, std::string_view also_escaped) {
  std::string result;
  while (!text.empty()) {
    const auto first = static_cast<uint8_t>(text.front());
    const uint32_t code = take_character(text).value_or(0xDC00U + first);  // as surrogateescape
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
  constexpr size_t kBytesPerLine = 69;
  std::vector<std::string> lines;
  for (size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
    lines.push_back(absl::Base64Escape(bytes.substr(at, kBytesPerLine)));
  }
  return fmt::format("(\n    \"{}\"\n)", fmt::join(lines, "\"\n    \""));
}

}  // namespace ulpine::repro
