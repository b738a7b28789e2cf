#pragma once

#include <string>

#include "check/result.h"

namespace ulpine {

// "onnxruntime 1.24.2 (ort:opt=none)"
std::string backend_title(const BackendTrial& trial);

// A phrase for a table or an XML attribute. Not yet printable.
std::string trial_summary(const BackendTrial& trial);

// Indented, printable lines on each output, or on why there were none.
std::string trial_details(const BackendTrial& trial);

}  // namespace ulpine
