#pragma once

#include <string_view>
#include <vector>

namespace ulpine::emitter {

// The lines of a file in src/emit/dialects, as it was when ulpine was built.
std::vector<std::string_view> dialect_file(std::string_view name);

}  // namespace ulpine::emitter
