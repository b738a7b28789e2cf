#pragma once

#include <span>

#include "check/lineage.h"

namespace ulpine {

// `subject`, which has a lineage, with its model made anew from the seed by these mutations. Those
// whose precondition fails are skipped, and are left out of the new lineage.
Case with_mutations(const Case& subject, std::span<const Mutation> mutations);

namespace mutate {

// `subject` with this model, which `mutations` made of its seed.
Case with_mutant(Case subject, Model mutant, std::vector<Mutation> mutations);

}  // namespace mutate
}  // namespace ulpine
