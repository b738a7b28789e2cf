#pragma once

#include <string>
#include <string_view>

#include "tools/scan/findings.h"

// Findings as JSON, in and out.
namespace ulpine::scan {

std::string findings_json(const Findings& findings);
// SARIF 2.1.0
std::string findings_sarif(const Findings& findings, std::string_view version);

// What findings_json() wrote. Throws InputError.
Baseline parse_baseline(std::string_view text);

// Reads what ulpine-scan wrote into `result`, and returns whether the IR had lines.
// Throws InputError.
bool parse_analysis(std::string_view text, UnitResult& result);

}  // namespace ulpine::scan
