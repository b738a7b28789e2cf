#pragma once

#include <optional>

#include "ir/slice.h"
#include "tools/generate/patterns.h"

namespace ulpine::generation {

// A few neighbours among the model's nodes, with sizes to be drawn in place of large ones. Nothing
// if the generator does not know their operators or types.
std::optional<Pattern> draw_part(const Dataflow& flow, Dice& dice);

}  // namespace ulpine::generation
