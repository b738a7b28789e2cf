#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ulpine {

bool has_byte_order_mark(std::string_view bytes);

// UTF-8 with "\n" line ends, from UTF-8 or from UTF-16 with a byte-order mark, with any line ends.
// Throws InputError for other UTF-16.
std::string decode_text(std::string_view bytes);

// Removes the first character of UTF-8 text that is not empty. If that is malformed, it removes one
// byte and returns nothing.
std::optional<char32_t> take_character(std::string_view& text);

}  // namespace ulpine
