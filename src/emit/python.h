#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

// Python's words and literals. A model's text reaches the source only through these.
namespace ulpine::emitter {

using Words = std::set<std::string, std::less<>>;

// What stands between spaces.
std::vector<std::string_view> words_of(std::string_view text);

// The ASCII letters, digits and underscores that `text` starts with.
std::string_view leading_word(std::string_view text);

// Adds the names that generated code looks up: not attributes, keywords of calls, strings or
// comments.
void collect_names(std::string_view code, Words& names);

// In double quotes, with all but printable ASCII escaped.
std::string string_literal(std::string_view text);

// With `as_float32`, the fewest digits that give the same float32; otherwise the exact value.
std::string float_literal(double value, bool as_float32);

// A number, or nested lists of them.
std::string tensor_literal(const Tensor& tensor, bool as_float32);

// Gives distinct identifiers that resemble the names asked for.
class Identifiers {
 public:
  explicit Identifiers(Words reserved);

  std::string claim(std::string_view name);

 private:
  Words taken_;
  std::map<std::string, int> repeats_;
};

}  // namespace ulpine::emitter
