#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tools/bisect/delta.h"
#include "tools/reduce/specimen.h"

// A shrinker only lists what could go. The driver finds out what can.
namespace ulpine {

struct Offer {
  size_t count = 0;
  std::function<Draft(const Choice&)> without;  // from any thread
  bool one_by_one = false;                      // several at once would hardly ever do
};

// The specimen outlives the offer.
using Shrinker = Offer (*)(const Specimen&, Runtime&);

// In the order in which they are tried.
std::span<const Shrinker> all_shrinkers();

using Edit = std::function<void(Draft&)>;
// The chosen edits are made in the order of this list.
Offer offer_edits(const Specimen& specimen, std::vector<Edit> edits);

Offer shrink_passes(const Specimen& specimen, Runtime& runtime);
Offer cut_nodes(const Specimen& specimen, Runtime& runtime);
Offer drop_outputs(const Specimen& specimen, Runtime& runtime);
Offer bypass_nodes(const Specimen& specimen, Runtime& runtime);
Offer inline_functions(const Specimen& specimen, Runtime& runtime);
Offer take_branch(const Specimen& specimen, Runtime& runtime);
Offer unwrap_loop(const Specimen& specimen, Runtime& runtime);
Offer shrink_loop_bodies(const Specimen& specimen, Runtime& runtime);
Offer simplify_declarations(const Specimen& specimen, Runtime& runtime);
Offer drop_attributes(const Specimen& specimen, Runtime& runtime);
Offer shrink_dimensions(const Specimen& specimen, Runtime& runtime);
Offer simplify_tensors(const Specimen& specimen, Runtime& runtime);
Offer clear_elements(const Specimen& specimen, Runtime& runtime);

}  // namespace ulpine
