#pragma once

#include <string>

#include "inputs/input_uses.h"

namespace ulpine::repro {

struct Drawn {
  Tensor tensor;
  std::string call;  // of templates/unit_case.py, which gives the same bits; empty if none does
};

// A tensor like `original`, from its statistics to two digits: exact extremes would be elements.
Drawn draw_like(const Tensor& original, const Use& use, uint64_t seed);

}  // namespace ulpine::repro
