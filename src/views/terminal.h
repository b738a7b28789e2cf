#pragma once

#include <span>
#include <string>

#include "views/layout.h"
#include "views/report.h"

namespace ulpine {

// Refusals are only counted and listed here: their messages belong on stderr.
std::string check_text(const Report& report, Style style);
std::string run_text(const Report& report, Style style);

// With `in_full`, every key of each backend's spec, and every choice.
std::string backends_text(const BackendsReport& report, bool in_full, Style style);

// "error: ...\nhint: ...\n"
std::string refusal_text(const Refusal& refusal, Style style);

}  // namespace ulpine
