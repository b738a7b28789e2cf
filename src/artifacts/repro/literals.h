#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

// Values as Python source. A user's text reaches a generated file only through these.
namespace ulpine::repro {

// A str of the same characters, in printable ASCII. Bytes that are not UTF-8 become lone
// surrogates, as they do in Python's own file names.
std::string text_literal(std::string_view text);

// Lines of comment, in printable ASCII.
std::string comment_lines(std::string_view text, size_t indent = 0);

// OPEN item, item CLOSE: on one line if it fits after `indent` and `taken` columns.
std::string bracketed(std::string_view open, std::span<const std::string> items,
                      std::string_view close, size_t indent = 0, size_t taken = 0);

std::string list_of_texts(std::span<const std::string> texts, size_t indent = 0, size_t taken = 0);

// "(2, 3)"
std::string shape_literal(const Shape& shape);

// Adjacent string literals in parentheses, which hold `bytes` in base 64.
std::string base64_literal(std::string_view bytes);

}  // namespace ulpine::repro
