#pragma once

#include <string>

#include "tools/scan/findings.h"
#include "views/layout.h"

namespace ulpine {

// As a compiler would put it. With a baseline, only new sites are shown.
std::string scan_text(const scan::Findings& findings, bool with_math, Style style);

namespace scan {

std::string findings_json(const Findings& findings);
// SARIF 2.1.0
std::string findings_sarif(const Findings& findings);

}  // namespace scan
}  // namespace ulpine
