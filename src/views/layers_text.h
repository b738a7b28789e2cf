#pragma once

#include <string>

#include "judge/result.h"
#include "views/layout.h"

namespace ulpine {

// A row for each value, and what they say of the trial. Empty unless it has layers.
std::string layers_text(const BackendTrial& trial, const std::string& model, Style style);

}  // namespace ulpine
