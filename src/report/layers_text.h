#pragma once

#include <string>

#include "check/result.h"
#include "report/layout.h"

namespace ulpine {

// A row for each value, and what they say of the trial. Empty unless it has layers.
std::string layers_text(const BackendTrial& trial, const std::string& model, Style style);

}  // namespace ulpine
