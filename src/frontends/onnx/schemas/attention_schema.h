#pragma once

#include <cstdint>

namespace onnx {
class OpSchema;
}

namespace ulpine {

// Attention as onnx 1.24 defines it in that opset, or null before it existed. The library that we
// link has a function body that ONNX corrected later, and lacks the windows of opset 25.
const onnx::OpSchema* find_attention_schema(int64_t opset);

}  // namespace ulpine
