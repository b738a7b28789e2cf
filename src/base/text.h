#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ulpine {

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

// The candidate with the smallest edit distance to `word`, ignoring case; empty if there is none.
std::string nearest_match(std::string_view word, std::span<const std::string> candidates);

// "1.5 GiB"
std::string describe_bytes(double bytes);

}  // namespace ulpine
