#include "emit/python.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>
#include "base/text.h"

namespace ulpine::emitter {
namespace {

constexpr size_t kLongestIdentifier = 48;

constexpr std::string_view kKeywords =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_word(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string element_literal(const Tensor& tensor, int64_t index, bool as_float32) {
  if (is_float(tensor.dtype())) return float_literal(tensor.double_at(index), as_float32);
  const int64_t value = tensor.integer_at(index);
  if (tensor.dtype() == DType::boolean) return value != 0 ? "True" : "False";
  return tensor.dtype() == DType::u64 ? std::to_string(static_cast<uint64_t>(value))
                                      : std::to_string(value);
}

std::string nested_literal(const Tensor& tensor, int64_t axis, int64_t& next, bool as_float32) {
  if (axis == tensor.rank()) return element_literal(tensor, next++, as_float32);
  std::string text = "[";
  for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
    if (i > 0) text += ", ";
    text += nested_literal(tensor, axis + 1, next, as_float32);
  }
  return text + "]";
}

}  // namespace

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words = split_on(text, ' ');
  std::erase(words, "");
  return words;
}

std::string_view leading_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, in_word)};
}

void collect_names(std::string_view code, Words& names) {
  char before = ' ';
  while (!code.empty()) {
    size_t length = leading_word(code).size();
    if (length > 0) {
      const std::string_view rest = code.substr(length);
      const bool keyword_argument = rest.starts_with('=') && !rest.starts_with("==");
      if (before != '.' && before != '$' && !keyword_argument) {
        names.emplace(code.substr(0, length));
      }
    } else if (code.starts_with('"')) {
      length = 1;
      while (length < code.size() && code[length] != '"') length += code[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, code.size());
    } else {
      length = code.starts_with("# ") ? std::min(code.find('\n'), code.size()) : 1;
    }
    before = code[length - 1];
    code.remove_prefix(length);
  }
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    if (c >= ' ' && c <= '~') {
      literal += c;
    } else {
      literal += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return literal + '"';
}

std::string float_literal(double value, bool as_float32) {
  if (std::isnan(value)) return "math.nan";
  if (std::isinf(value)) return value > 0 ? "math.inf" : "-math.inf";
  std::string text = fmt::format("{}", value);
  if (as_float32) {
    // Python reads a float64, and rounding twice can land on a neighbour, or past the largest.
    std::string shorter = fmt::format("{}", static_cast<float>(value));
    double read = 0;
    std::from_chars(shorter.data(), shorter.data() + shorter.size(), read);
    if (std::abs(read) < 0x1p127 && static_cast<float>(read) == value) text = std::move(shorter);
  }
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string tensor_literal(const Tensor& tensor, bool as_float32) {
  int64_t next = 0;
  return nested_literal(tensor, 0, next, as_float32);
}

Identifiers::Identifiers(Words reserved) : taken_(std::move(reserved)) {
  for (const std::string_view keyword : split_on(kKeywords, ' ')) taken_.emplace(keyword);
}

std::string Identifiers::claim(std::string_view name) {
  // Exporters put what tells names apart at the end.
  if (name.size() > kLongestIdentifier) name.remove_prefix(name.size() - kLongestIdentifier);
  std::string stem;
  for (const char c : name) {
    if (in_word(c) && c != '_') {
      stem += c;
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  if (stem.ends_with('_')) stem.pop_back();
  if (stem.empty() || is_digit(stem.front())) stem.insert(0, "t");
  std::string identifier = stem;
  while (!taken_.insert(identifier).second) {
    identifier = fmt::format("{}_{}", stem, ++repeats_[stem]);
  }
  return identifier;
}

}  // namespace ulpine::emitter
