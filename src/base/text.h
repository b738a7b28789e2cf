#pragma once

#include <charconv>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ulpine {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

// All parts between separators, empty ones too. Empty text has none.
std::vector<std::string_view> split_on(std::string_view text, char separator);
// The items between any of `separators`, trimmed, without empty ones.
std::vector<std::string> split_list(std::string_view text, std::string_view separators);

// Empty unless all of `text` is one number that the type can hold.
template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Whether `text` holds any of these lower-case words, in any case.
bool mentions(std::string_view text, std::initializer_list<std::string_view> words);

// The candidate with the smallest edit distance to `word`, ignoring case; empty if there is none.
std::string nearest_match(std::string_view word, std::span<const std::string> candidates);

// "1.5 GiB"
std::string describe_bytes(double bytes);

}  // namespace ulpine
