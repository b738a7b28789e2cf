#pragma once

#include <string>

#include "views/layout.h"
#include "views/printable.h"
#include "views/search_report.h"

namespace ulpine {

std::string bisect_text(const BisectReport& report, Style style);
std::string reduce_text(const ReduceReport& report, Style style);

// "Pad_Fusion; it is right on ort:disable=Pad_Fusion". `show` marks up the passes and the spec.
std::string culprit_phrase(const Culprit& culprit, Verdict verdict,
                           std::string (*show)(std::string_view) = printable);
// "it failed in 7 of 16 runs"
std::string flaky_phrase(const Repeats& repeats);

}  // namespace ulpine
