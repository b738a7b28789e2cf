#pragma once

#include <filesystem>

#include "check/case.h"
#include "check/harness.h"
#include "check/result.h"

namespace ulpine {

// Writes repro.py, and any files that it needs, beside a folder's model.onnx, input_N and output_N.
// `subject` has one sample and one backend, and `failure` is what that backend did with it.
void write_repro_script(const std::filesystem::path& folder, const Case& subject,
                        const BackendTrial& failure, Harness& harness);

}  // namespace ulpine
