#pragma once

#include <string>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// What one output should be, and how far rounding may take each element from that.
struct Band {
  struct Part {
    DType dtype;
    Tensor centre;  // of any storage type
    Tensor sigma;   // float64; absent if the tensor is exact
    Tensor doubts;
  };

  Data::Kind kind = Data::Kind::none;
  std::vector<Part> parts;  // the tensor, or the sequence's tensors
  bool path_uncertain = false;
  std::string overflow_node;
};

Band band_of(const Value& output, const Context& context);
// Exactly this data.
Band band_around(const Data& data);

// Takes in one more round of as many shadows as each of the `rounds` that `band` already has.
void merge(Band& band, const Band& round, int rounds);

}  // namespace ulpine
