#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// How results list a trusted node. `outermost` is the node of the main graph that it runs in.
std::string trusted_label(const Node& node, const Node& outermost);
// Whether that label is of this node of the main graph, or of one that runs in it.
bool is_trusted_in(std::string_view label, const Node& outermost);

// Has the fallback compute a node that the reference lacks, once for each lane.
std::vector<Value> run_trusted(Context& context, const Fallback& fallback, const Node& node,
                               const Opsets& opsets, std::span<const Value> inputs);

}  // namespace ulpine
