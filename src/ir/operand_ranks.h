#pragma once

#include "ir/graph.h"

namespace ulpine {

// Throws InputError if the specification gives that operand of the node another rank, and runtimes
// insist on it. It covers the operands that are read as one number or as a list of numbers.
// Sizes that are unknown are negative.
void require_rank(const Node& node, size_t operand, const Shape& shape);

}  // namespace ulpine
