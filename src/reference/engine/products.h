#pragma once

#include <functional>

#include "reference/engine/blas.h"
#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// A map that is linear in each operand and whose elements are sums of `terms` products, such as a
// matrix product or a convolution. Joining first operands along axis 0 joins the results likewise.
struct Bilinear {
  int64_t terms;
  // The operands are float64 or float32.
  std::function<Tensor(const Tensor& a, const Tensor& b, Arithmetic)> apply;
};

// map(a, b) + addend, with its rounding if it is a float. `addend` broadcasts and may be `none`.
Value sum_of_products(Context& context, const Bilinear& map, const Value& a, const Value& b,
                      const Value& addend = {});

}  // namespace ulpine
