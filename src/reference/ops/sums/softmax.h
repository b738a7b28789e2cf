#pragma once

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

Value softmax(Context& context, const Value& x, int64_t axis);
Value log_softmax(Context& context, const Value& x, int64_t axis);

}  // namespace ulpine
