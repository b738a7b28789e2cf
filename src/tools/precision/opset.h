#pragma once

#include "ir/graph.h"

namespace ulpine::precision {

// The first opset in which most operators take bfloat16.
constexpr int64_t kBfloat16Opset = 22;

// Rewrites the model for that opset, at most kBfloat16Opset. It stays as it is if its own is later
// or is before 11, or if the meaning of a node might change.
void raise_opset(Model& model, int64_t wanted);

}  // namespace ulpine::precision
