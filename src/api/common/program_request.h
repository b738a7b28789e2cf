#pragma once

#include "api/common/model_request.h"
#include "frontends/program/program_subject.h"
#include "judge/result.h"

namespace ulpine {

BackendSpec default_backend_of(const std::string& program);

// A PROGRAM for the request's backends. Those that do not run it as it is get an export, which only
// PyTorch's have. That comes with what eager mode gave, as its sample's `got`.
Case load_program_case(const std::string& source, const ModelRequest& request);

// A PROGRAM whose worker takes other inputs, and many at once. Its `reference` is what is lowered.
Slice load_measured_program(const std::string& source, ModelRequest request);

// The reference's own lowering of what the program returns, as an ONNX model.
Case load_lowered_case(const std::string& source, const ModelRequest& request);

// A backend that is right on an export says nothing of the program, unless the export is right too.
BackendTrial judge_export(const Case& test_case, Runtime& runtime);

}  // namespace ulpine
