#pragma once

#include <span>

#include "judge/lineage.h"

namespace ulpine {

// `test_case`, which has a lineage, with its model made anew from the seed by these mutations.
// Those whose precondition fails are skipped, and are left out of the new lineage.
Case with_mutations(const Case& test_case, std::span<const Mutation> mutations);

namespace mutate {

// `test_case` with this model, which `mutations` made of its seed.
Case with_mutant(Case test_case, Model mutant, std::vector<Mutation> mutations);

}  // namespace mutate
}  // namespace ulpine
