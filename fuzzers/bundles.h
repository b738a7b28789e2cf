#pragma once

#include "memory_file.h"
#include "tensor/bundle.h"
#include "tensors.h"

namespace ulpine {

inline void require_sound(const Bundle& bundle, std::string_view bytes) {
  for (const NamedArray& array : bundle) require_sound(array.read("input", wanted_for(bytes)));
}

}  // namespace ulpine
