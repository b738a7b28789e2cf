#pragma once

#include <filesystem>

#include "ir/subject.h"

namespace ulpine {

// A valid ONNX model is its own lowering. `file` is as Subject::file().
SubjectPtr onnx_subject(Model model, std::filesystem::path file = {}, bool external = false);
// Whether it, or the subject that it was made from, was loaded with weights in another file.
bool has_external_data(const Subject& subject);

// Reads and validates a binary or text model. Throws as load_model does.
SubjectPtr load_subject(const std::filesystem::path& path);

}  // namespace ulpine
