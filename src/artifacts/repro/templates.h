#pragma once

#include <string_view>

namespace ulpine::repro {

// The text of templates/NAME.py. Empty if there is none.
std::string_view template_text(std::string_view name);

}  // namespace ulpine::repro
