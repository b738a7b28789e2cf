#include "tools/bisect/split.h"

#include <algorithm>

#include "tools/bisect/reference_values.h"

namespace ulpine {

SplitModel split_at(const Slice& whole, const NodeSet& group, Runtime& runtime) {
  const Slicer slicer(*whole.subject);
  ReferenceValues values(slicer, whole.inputs, runtime);
  const NodeSet suspect = slicer.closed(group);
  const Names outputs = slicer.gives(suspect);
  const Slice second = values.cut(suspect, outputs);

  Names handed_over;
  for (const ValueInfo& input : second.subject->graph().inputs) handed_over.push_back(input.name);
  for (const ValueInfo& input : whole.subject->graph().inputs) std::erase(handed_over, input.name);
  const NodeSet prologue = slicer.ancestors(handed_over);
  const Slice both = values.cut(unite(prologue, suspect), outputs);
  return {.whole = both.subject->model(),
          .prologue = values.cut(prologue, handed_over).subject->model(),
          .suspect = second.subject->model(),
          .inputs = both.inputs};
}

}  // namespace ulpine
