#pragma once

#include <optional>

#include "base/verdict.h"
#include "tools/compare/pairing.h"

namespace ulpine::diff {

// Judges a claim whose segments read codes that the other model lacks, and gives nothing for any
// other. What the codes may have lost is found by moving each a step and running the segment again,
// which needs no rule for any operator. `got` is B's value in A's shape.
std::optional<Verdict> judge_quantised(const Pairing& pairing, const Claim& claim,
                                       const NodeSet& a_nodes, const Tensor& expected,
                                       const Tensor& got);

// The unit roundoff of the coarsest float type, of 16 bits or more, that the nodes read or give.
double coarsest_unit(const Side& side, const NodeSet& nodes, const NamedValues& values);

}  // namespace ulpine::diff
