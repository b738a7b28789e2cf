#include "inputs/size_formula.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace ulpine {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

size_t find_last_outside_brackets(std::string_view text, std::string_view symbols) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(') --depth;
    if (depth == 0 && symbols.find(text[at]) != kNowhere) return at;
  }
  return kNowhere;
}

Formula split_call(std::string_view text) {
  const size_t open = text.find('(');
  if (open == kNowhere || !text.ends_with(')')) return {text};
  const std::string function = lowercase(text.substr(0, open));
  const std::string_view inside = trim(text.substr(open + 1, text.size() - open - 2));
  if (inside.empty()) return {text};
  if (function.empty() || function == "floor") return {inside, '('};
  const size_t comma = find_last_outside_brackets(inside, ",");
  if (comma == kNowhere || (function != "max" && function != "min")) return {text};
  return {trim(inside.substr(0, comma)), function == "max" ? '>' : '<',
          trim(inside.substr(comma + 1))};
}

}  // namespace

Formula split_formula(std::string_view text) {
  for (const std::string_view symbols : {"+-", "*/"}) {
    const size_t at = find_last_outside_brackets(text, symbols);
    if (at == kNowhere || at == 0 || at + 1 == text.size()) continue;
    // Neither "batch-size" nor "encoder/length" is arithmetic, but "n-1" and "a - b" are.
    const bool word = (text[at] == '-' || text[at] == '/') && std::isalpha(text[at + 1] & 0x7f);
    const size_t left_end = text.find_last_not_of('/', at - 1) + 1;  // Python's "//"
    if (!word) return {trim(text.substr(0, left_end)), text[at], trim(text.substr(at + 1))};
  }
  return split_call(text);
}

int64_t combine(int64_t left, char symbol, int64_t right) {
  switch (symbol) {
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    case '/': return left / std::max<int64_t>(right, 1);
    case '>': return std::max(left, right);
    default: return std::min(left, right);
  }
}

std::optional<int64_t> as_number(std::string_view text) {
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional<int64_t>(number) : std::nullopt;
}

}  // namespace ulpine
