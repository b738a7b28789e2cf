#pragma once

#include <filesystem>

#include "ir/subject.h"

namespace ulpine {

// A valid ONNX model is its own lowering. `file` is as Subject::file().
SubjectPtr onnx_subject(Model model, std::filesystem::path file = {});

// Reads and validates a binary or text model. Throws as load_model does.
SubjectPtr load_subject(const std::filesystem::path& path);

}  // namespace ulpine
