#pragma once

#include <span>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

// Reduced axes stay, with size 1. Axes may be negative; an empty list reduces nothing.
namespace ulpine {

Value reduce_sum(Context& context, const Value& x, std::span<const int64_t> axes);
Value reduce_mean(Context& context, const Value& x, std::span<const int64_t> axes);
Value reduce_max(Context& context, const Value& x, std::span<const int64_t> axes);
Value reduce_min(Context& context, const Value& x, std::span<const int64_t> axes);
Value reduce_product(Context& context, const Value& x, std::span<const int64_t> axes);

}  // namespace ulpine
