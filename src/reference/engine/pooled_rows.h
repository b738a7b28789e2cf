#pragma once

#include <functional>

#include "reference/engine/value.h"

namespace ulpine {

// A row this long has enough elements to stand in for many shadows.
constexpr int64_t kShortestPooledRow = 256;

// Gives multiply(a), a matrix product with rows of `columns` elements, without its shadows. The
// elements of a row inherit their noise from the same operands, so one shadow's errors, taken over
// the row, tell the sigma of each, which `own_noise` then holds, in float32. That is infinite for
// an element in doubt. It works on some rows at a time, as logits can be most of a run's memory.
Value pool_rows(const Value& a, int64_t columns,
                const std::function<Value(const Value&)>& multiply);

}  // namespace ulpine
