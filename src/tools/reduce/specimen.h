#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/spec.h"
#include "ir/slice.h"
#include "judge/runtime.h"

namespace ulpine {

// A valid model, its inputs, and the backend to run it on. A converter has a blank spec.
struct Specimen {
  Slice slice;
  BackendSpec backend;
  bool finite = false;  // the correct outputs are known to hold no infinity or NaN
  bool sound = false;   // it is known to hold nothing that the specification leaves open
};

// The same while it is being edited. It may be invalid.
struct Draft {
  Draft(const Slice& slice, BackendSpec spec);

  // An input or a weight that is a tensor; null for anything else.
  Tensor* tensor(const std::string& name);
  // Drops the inputs and weights that nothing reads.
  void drop_unused();
  // Drops the nodes that no output depends on.
  void drop_dead_nodes();
  // For after a change of size.
  void forget_shapes();

  SubjectPtr origin;
  Model model;  // its lowering, with the edits
  NamedValues inputs;
  BackendSpec backend;
};

// A short list of int64, whose elements can shrink as dimensions do.
inline bool may_be_shape(const Tensor& weight) {
  constexpr int64_t kLongestShape = 16;
  return weight.dtype() == DType::i64 && weight.rank() == 1 && weight.size() <= kLongestShape;
}

// An If, at any depth. The reference runs one branch, and so cannot vouch for other sizes.
bool has_branches(const Graph& graph);

// A Loop or a Scan whose body takes each of its operands, as a Scan of opset 8 does not.
bool is_plain_loop(const Node& node);

// Equal for drafts that are the same, and as good as never for others.
uint64_t fingerprint(const Draft& draft);

// Nothing if ONNX's rules or the reference find it invalid. Outputs get the shapes that they lack.
std::optional<Specimen> finish(Draft draft, Runtime& runtime);

}  // namespace ulpine
