#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/bisect/culprit.h"
#include "tools/bisect/search.h"

namespace ulpine {

// One faulty place in a model.
struct Suspect {
  NodeSet group;         // the fewest nodes that fail together; the last is the one to name
  BackendTrial failure;  // of the group, fed the reference's values
  Culprit culprit;
  bool fails_alone = false;          // the last node does, fed the reference's values
  bool fails_with_prologue = false;  // all nodes up to it do
  bool needs_threads = false;        // it is right with threads=1
};

// Finds a faulty place among `nodes`, which must fail, and the passes behind it.
Suspect find_suspect(Probe& probe, const NodeSet& nodes, SearchMode mode);

struct Cause {
  Suspect suspect;
  bool more_faults = false;  // the model fails without it too
};

// A faulty place that makes the whole model fail. A subgraph can show other errors, which never
// reach the outputs.
Cause find_cause(Probe& probe, SearchMode mode);

// A cut can need more passes to cure it than the model does. Takes the fewest that cure the model.
void fit_culprit_to_model(Suspect& suspect, Probe& probe);

// Looks for other cures of the group: other passes, and one thread.
void add_alternatives(Suspect& suspect, Probe& probe);

}  // namespace ulpine
