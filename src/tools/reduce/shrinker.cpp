#include "tools/reduce/shrinker.h"

#include <array>

namespace ulpine {

std::span<const Shrinker> all_shrinkers() {
  static constexpr std::array kShrinkers = {
      shrink_passes,         cut_nodes,       drop_outputs,      bypass_nodes,
      inline_functions,      take_branch,     unwrap_loop,       shrink_loop_bodies,
      simplify_declarations, drop_attributes, shrink_dimensions, simplify_tensors,
      clear_elements};
  return kShrinkers;
}

Offer offer_edits(const Specimen& specimen, std::vector<Edit> edits) {
  const size_t count = edits.size();
  return {count, [&specimen, edits = std::move(edits)](const Choice& chosen) {
            Draft draft(specimen.slice, specimen.backend);
            for (const size_t edit : chosen) edits[edit](draft);
            return draft;
          }};
}

}  // namespace ulpine
