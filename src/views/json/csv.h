#pragma once

#include <span>
#include <string>

namespace ulpine {

// One line, ended, quoted as RFC 4180 says. A field that a spreadsheet would take for a formula
// gets an apostrophe before it.
std::string csv_line(std::span<const std::string> fields);

}  // namespace ulpine
