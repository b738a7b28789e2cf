#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bisect/culprit.h"
#include "bisect/search.h"

namespace ulpine {

// One faulty place in a model.
struct Suspect {
  NodeSet group;         // the fewest nodes that fail together; the last is the one to name
  BackendTrial failure;  // of the group, fed the reference's values
  Culprit culprit;
  bool fails_alone = false;          // the last node does, fed the reference's values
  bool fails_with_prologue = false;  // all nodes up to it do
};

// Finds a faulty place among `nodes`, which must fail, and the passes behind it.
Suspect find_suspect(Probe& probe, const NodeSet& nodes, SearchMode mode);

// Whether the nodes are right with the suspect's cure, or else with its group left to the
// reference. A further pass that makes the same mistake there is added to the culprit.
bool explains(Suspect& suspect, Probe& probe, const NodeSet& nodes);

// Looks for other sets of passes that cure the group.
void add_alternatives(Suspect& suspect, Probe& probe);

}  // namespace ulpine
