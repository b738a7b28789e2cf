#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace ulpine {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

// Whether `text` holds any of these lower-case words, in any case.
bool mentions(std::string_view text, std::initializer_list<std::string_view> words);

// The candidate with the smallest edit distance to `word`, ignoring case; empty if there is none.
std::string nearest_match(std::string_view word, std::span<const std::string> candidates);

// "1.5 GiB"
std::string describe_bytes(double bytes);

}  // namespace ulpine
