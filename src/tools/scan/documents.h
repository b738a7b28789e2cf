#pragma once

#include <string>
#include <string_view>

#include "tools/scan/findings.h"

// Reading findings from JSON.
namespace ulpine::scan {

// What `scan --json` printed. Throws InputError.
Baseline parse_baseline(std::string_view text);

// Reads what ulpine-scan wrote into `result`, and returns whether the IR had lines.
// Throws InputError.
bool parse_analysis(std::string_view text, UnitResult& result);

}  // namespace ulpine::scan
