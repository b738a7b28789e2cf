#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "ir/slice.h"
#include "judge/runtime.h"

namespace ulpine {

// The reference's value of anything in a model, to feed the parts that are cut from it. It keeps
// as many as fit a share of the memory, and computes the others again. Any thread may use it.
class ReferenceValues {
 public:
  ReferenceValues(const Slicer& slicer, std::span<const Data> inputs, Runtime& runtime);

  // Those nodes, fed with the reference's values where `instead` has none.
  Slice cut(const NodeSet& nodes, std::span<const std::string> outputs, NamedValues instead = {});
  Slice cut(const NodeSet& nodes) { return cut(nodes, slicer_.gives(nodes)); }
  NamedValues fetch(const Names& names);

 private:
  void keep(const std::string& name, Data value);

  const Slicer& slicer_;
  Runtime& runtime_;
  std::mutex mutex_;
  NamedValues kept_;
  std::deque<std::string> oldest_first_;  // without the model's inputs, which stay
  size_t bytes_ = 0;
};

}  // namespace ulpine
