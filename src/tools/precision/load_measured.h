#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inputs/inputs.h"
#include "ir/slice.h"
#include "tools/precision/measured_model.h"

namespace ulpine::precision {

// The user's words, as typed.
struct TargetOptions {
  std::vector<std::string> attributes;
  std::vector<std::string> ranges;
  InputOptions inputs;
  bool backward = false;
  bool alone = false;  // one candidate in each call
  Slice program;       // if the source is one: loaded, with its example inputs
};

// Whether `source` is to be taken as an operator's name rather than as a path.
bool names_operator(const std::string& source);

// An operator, a model or a program. Without `dtype`, an operator is float32 and a model keeps its
// types. Throws InputError, or Unsupported if ONNX or the reference lacks what it needs.
MeasuredModel load_measured(const std::string& source, std::optional<DType> dtype,
                            const TargetOptions& options);

}  // namespace ulpine::precision
