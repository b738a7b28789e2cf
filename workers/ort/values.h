#pragma once

#include "runtime.h"
#include "tensor/data.h"

namespace ulpine::ort {

// Null for an empty optional. The result may share the elements of `value`.
Owned<OrtValue> to_ort(const Data& value);

// The result shares the elements of `value`, and keeps it alive.
Data from_ort(Owned<OrtValue> value);

}  // namespace ulpine::ort
