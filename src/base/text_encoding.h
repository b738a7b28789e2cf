#pragma once

#include <string>
#include <string_view>

namespace ulpine {

// UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any line ends, with or without a BOM.
std::string decode_text(std::string_view bytes);

}  // namespace ulpine
