#include "views/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "judge/result.h"
#include "views/printable.h"

namespace ulpine {
std::string Style::paint(std::string_view text, Colour colour) const {
  constexpr std::array kCodes = {0, 32, 33, 31};
  if (!coloured || colour == Colour::none) return std::string(text);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", kCodes[static_cast<size_t>(colour)], text);
}

Colour colour_of(Verdict verdict) {
  if (verdict == Verdict::ok) return Colour::green;
  return is_finding(verdict) ? Colour::red : Colour::yellow;
}

std::string shouted(Verdict verdict, Style style) {
  std::string word(name_of(verdict));
  for (char& letter : word) letter = static_cast<char>(std::toupper(letter));
  return style.paint(word, colour_of(verdict));
}

std::string table(std::vector<Row> rows, Style style) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    while (!row.empty() && row.back().text.empty()) row.pop_back();
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i].text = printable(row[i].text);
      widths[i] = std::max(widths[i], characters_in(row[i].text));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += "  " + style.paint(row[i].text, row[i].colour);
      if (i + 1 < row.size()) text.append(widths[i] - characters_in(row[i].text), ' ');
    }
    text += '\n';
  }
  return text;
}

std::string shortened(std::string_view text, size_t length) {
  text = trim(text);
  text = trim(text.substr(0, text.find('\n')));
  if (text.size() <= length) return std::string(text);
  size_t head = length / 3;
  size_t tail = text.size() - (length - head);
  while (head > 0 && !starts_character(text[head])) --head;
  while (tail < text.size() && !starts_character(text[tail])) ++tail;
  return fmt::format("{}...{}", text.substr(0, head), text.substr(tail));
}

}  // namespace ulpine
