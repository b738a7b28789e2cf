#pragma once

#include <vector>

#include "tensor/data.h"

namespace ulpine {

// The results that are accepted for one output, for those who must judge without ulpine.
struct Acceptance {
  struct Part {
    DType dtype;
    Tensor centre;  // of any storage type
    Tensor margin;  // float64: the largest accepted difference, infinite where undecided
    // bool: undecided as a type may be too narrow, or near a singularity. Absent if none is.
    Tensor may_overflow;
  };

  Data::Kind kind = Data::Kind::none;
  std::vector<Part> parts;  // the tensor, or the sequence's tensors
};

}  // namespace ulpine
