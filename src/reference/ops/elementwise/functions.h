#pragma once

#include <optional>
#include <string_view>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// Applies the one-operand float operator that ONNX calls `op`: "Exp", "Sqrt", "Tanh", "Relu",
// "LeakyRelu" and so on. `alpha` and `beta` stand for its first and second float attributes.
Value apply_function(Context& context, std::string_view op, const Value& x,
                     std::optional<double> alpha = {}, std::optional<double> beta = {});

}  // namespace ulpine
