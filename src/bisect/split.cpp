#include "bisect/split.h"

#include <algorithm>

#include "bisect/reference_values.h"

namespace ulpine {

SplitModel split_at(const Slice& whole, const NodeSet& group, Harness& harness) {
  const Slicer slicer(*whole.model);
  ReferenceValues values(slicer, whole.inputs, harness);
  const NodeSet suspect = slicer.closed(group);
  const Names outputs = slicer.gives(suspect);
  const Slice second = values.cut(suspect, outputs);

  Names handed_over;
  for (const ValueInfo& input : second.model->graph.inputs) handed_over.push_back(input.name);
  for (const ValueInfo& input : whole.model->graph.inputs) std::erase(handed_over, input.name);
  const NodeSet prologue = slicer.ancestors(handed_over);
  const Slice both = values.cut(unite(prologue, suspect), outputs);
  return {.whole = *both.model,
          .prologue = *values.cut(prologue, handed_over).model,
          .suspect = *second.model,
          .inputs = both.inputs};
}

}  // namespace ulpine
