#pragma once

#include <optional>

#include "oracle/band.h"
#include "oracle/judgement.h"

// A fault is systematic, and rounding mostly is not. So errors that are each too small to prove
// anything are also tested together: over the whole tensor, and over each slice along each axis.
namespace ulpine {

// Whether an element takes part: it is rounded, finite and in no doubt.
Block is_tested_together(const Band::Part& part, int64_t first, int count);

// The plainest pattern among the errors of `got`, which has the part's type and shape.
std::optional<Pattern> find_pattern(const Band::Part& part, const Tensor& got);

}  // namespace ulpine
