#pragma once

#include <filesystem>

#include "judge/case.h"
#include "judge/result.h"
#include "judge/runtime.h"

namespace ulpine {

// Writes repro.py, and any files that it needs, beside a folder's model.onnx, input_N and output_N.
// `test_case` has one sample and one backend, and `failure` is what that backend did with it.
void write_repro_script(const std::filesystem::path& folder, const Case& test_case,
                        const BackendTrial& failure, Runtime& runtime);

}  // namespace ulpine
