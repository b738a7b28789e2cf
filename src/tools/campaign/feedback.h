#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/observation.h"
#include "ir/graph.h"

namespace ulpine {

// What the compiler did to the model, as far as its IR tells. For an optimised ONNX model, each
// pair of an operator that went and one that came; for text, each word.
std::vector<uint64_t> features_of(const Model& model, std::span<const IrFile> ir);

}  // namespace ulpine
