#include "reduce/fewest_mutations.h"

#include <algorithm>

#include "bisect/delta.h"
#include "mutate/replay.h"

namespace ulpine {

Case fewest_mutations(const Case& subject, int lanes,
                      const std::function<bool(const Case&)>& fails) {
  const std::vector<Mutation>& all = subject.lineage->mutations;
  if (all.empty()) return subject;
  const auto without = [&](const Choice& dropped) {
    std::vector<Mutation> kept;
    for (size_t i = 0; i < all.size(); ++i) {
      if (!std::ranges::binary_search(dropped, i)) kept.push_back(all[i]);
    }
    return with_mutations(subject, kept);
  };
  const Choice dropped = take_most(all.size(), all.size(), lanes,
                                   [&](const Choice& choice) { return fails(without(choice)); });
  if (dropped.empty()) return subject;
  // A mutation may have been needed only by one that was dropped after it.
  return fewest_mutations(without(dropped), lanes, fails);
}

}  // namespace ulpine
