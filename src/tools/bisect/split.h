#pragma once

#include "ir/slice.h"
#include "judge/runtime.h"

namespace ulpine {

// A model cut in two at a suspect. Values are matched by name.
struct SplitModel {
  Model whole;  // the prologue and the suspect, with the suspect's outputs
  // Takes inputs of `whole`, and gives what the suspect reads of its results. May have no nodes.
  Model prologue;
  Model suspect;             // takes inputs of `whole` and outputs of `prologue`
  std::vector<Data> inputs;  // of `whole`
};

// The suspect is the group, with any nodes between its members. The prologue is all that it
// depends on.
SplitModel split_at(const Slice& whole, const NodeSet& group, Runtime& runtime);

}  // namespace ulpine
