#pragma once

#include <span>

#include "reference/engine/call.h"

namespace ulpine {

// Refuses sizes that do not add up to that of the axis.
Values split(const Value& x, int64_t axis, std::span<const int64_t> sizes);
// Joins parts of one shape along a new axis, which may be counted from the end.
Value stack(Values parts, int64_t axis);
// The entry at `position` along `axis`, without that axis.
Value entry(const Value& x, int64_t axis, int64_t position);

}  // namespace ulpine
