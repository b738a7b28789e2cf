#pragma once

#include <functional>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// Sums of `terms` terms each, and what their rounding depends on. Tensors have the shape of
// `total`.
struct Sum {
  DType dtype;
  int64_t terms;
  Value total;     // of each lane, without this sum's own rounding
  Value shifts;    // optional: added to each lane, for shadows that were carried as differences
  Value addend;    // optional: one more term, which broadcasts
  Tensor squares;  // the sum of the terms' squares
  // Optional. The sum of the terms' magnitudes where all are noiseless integers, else infinity.
  Tensor whole_magnitudes;
  std::function<Tensor(double unit)>
      drift;  // Rule::sum_bias, for an accumulator of that unit roundoff
  bool drift_is_sampled = false;
  double divisor = 1;       // for means
  double operand_unit = 0;  // the unit roundoff of operands that are narrowed first, as in TF32
  bool truncates_operands = false;
  bool on_tensor_cores = false;
};

// Applies every rule for sums. Without shadows it reads only `total`, `addend` and `divisor`.
Value round_sum(Context& context, const Sum& sum);

}  // namespace ulpine
