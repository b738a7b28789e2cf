#pragma once

#include <string>
#include <string_view>

// A home folder names its user, so files that are passed on say "~" instead.
namespace ulpine {

// Each path in `text` that starts at the home folder starts with "~" in the result.
// `spell` gives a path as the text would have it, where that escapes characters.
std::string without_home(std::string_view text, std::string (*spell)(const std::string&) = nullptr);

// The inverse, for one path or for NAME=PATH.
std::string with_home(std::string_view text);

}  // namespace ulpine
