#pragma once

#include <span>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// Has the fallback compute a node that the reference lacks, once for each lane.
std::vector<Value> run_trusted(Context& context, const Fallback& fallback, const Node& node,
                               const Opsets& opsets, std::span<const Value> inputs);

}  // namespace ulpine
