#pragma once

#include <string_view>

namespace ulpine {

// Refuses JSON that nests more deeply. The parser's own callback could tell too, but then it takes
// time that is quadratic in the number of objects.
void require_json_depth(std::string_view text, int deepest);

}  // namespace ulpine
