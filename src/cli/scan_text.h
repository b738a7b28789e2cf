#pragma once

#include <string>

#include "tools/scan/findings.h"
#include "views/layout.h"

namespace ulpine {

// As a compiler would put it. With a baseline, only new sites are shown.
std::string scan_text(const scan::Findings& findings, bool with_math, Style style);

}  // namespace ulpine
