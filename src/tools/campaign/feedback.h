#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/observation.h"
#include "ir/graph.h"
#include "tools/campaign/store/store.h"

namespace ulpine {

// What the compiler did to the model, as far as its IR tells. For an optimised ONNX model, each
// pair of an operator that went and one that came; for text, each word; and for lowered TIR,
// which has few words, each with the one before it.
std::vector<uint64_t> features_of(const Model& model, std::span<const IrFile> ir);

// The spec with which the backend gives coverage in place of IR.
BackendSpec with_coverage(BackendSpec spec);
// What that worker has reached since it was last asked.
std::vector<PartCoverage> coverage_in(std::span<const IrFile> ir);

}  // namespace ulpine
