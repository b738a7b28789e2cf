#pragma once

#include <string>
#include <vector>

#include "oracle/slice_sums.h"
#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// What one output should be, and how far rounding may take each element from that.
struct Band {
  struct Part {
    DType dtype;
    Tensor centre;  // of any storage type
    Tensor sigma;   // float64 or float32; absent if the tensor is exact
    Tensor doubts;
    Tensor least, most;  // as in Value
    Candidates candidates;
    bool has_infinities = false;  // so that what overflows keeps its sign
    bool wraps_here = false;      // integers go out of range only in its last Add, Sub or Mul
    double unit = 0;  // of the type that a backend holds it in; 0 for integers and for a tolerance
    // For wide bands: the mean square, over the shadows, of each slice's sum of error times exact
    // value, and of error alone. Empty if they were not measured.
    SliceSums shadow_gains, shadow_means;
  };

  Data::Kind kind = Data::Kind::none;
  std::vector<Part> parts;  // the tensor, or the sequence's tensors
  bool path_uncertain = false;
  bool has_copies = false;  // it ends in a move, so exact elements were not computed
  std::string overflow_node;
  std::string doubt_node;
};

Band band_of(const Value& output, const Context& context, bool measures_slices = false);
// Exactly this data.
Band band_around(const Data& data);

// Takes in one more round of as many shadows as each of the `rounds` that `band` already has.
void merge(Band& band, const Band& round, int rounds);

}  // namespace ulpine
