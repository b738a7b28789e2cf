#pragma once

#include "tools/generate/step.h"

// The operands that products and convolutions of 8-bit integers share.
namespace ulpine::generation {

// Appends the weights, the zero points and, for a QLinear operator, the scales. `channels` is how
// many of those the weights may have. Gives the type of the result, or nothing if it is not
// allowed.
std::optional<DType> add_quantized_operands(Step& s, const Shape& weights, int64_t channels);

}  // namespace ulpine::generation
