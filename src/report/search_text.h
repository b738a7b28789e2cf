#pragma once

#include <string>

#include "report/layout.h"
#include "report/search_report.h"

namespace ulpine {

std::string bisect_text(const BisectReport& report, Style style);
std::string reduce_text(const ReduceReport& report, Style style);

// These are not yet printable.
// "Pad_Fusion: it is right on ort:disable=Pad_Fusion"
std::string culprit_phrase(const Culprit& culprit, Verdict verdict);
// "it failed in 7 of 16 runs"
std::string flaky_phrase(const Repeats& repeats);

}  // namespace ulpine
