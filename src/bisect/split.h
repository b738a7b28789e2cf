#pragma once

#include "check/harness.h"
#include "graph/slice.h"
#include "repro/unit_test.h"

namespace ulpine {

// The suspect is the group, with any nodes between its members. The prologue is all that it
// depends on.
SplitModel split_at(const Slice& whole, const NodeSet& group, Harness& harness);

}  // namespace ulpine
