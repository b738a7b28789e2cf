#pragma once

#include <compare>
#include <cstdint>

#include "tools/reduce/specimen.h"

namespace ulpine {

// How hard a case is to take in. The driver keeps only what lowers it, so it cannot go in circles.
// Earlier members count for more: opening a function or a branch adds nodes, and is still a gain.
struct Complexity {
  int64_t settings = 0;  // of the backend
  bool has_functions = false;
  int64_t bodies = 0;
  int64_t nodes = 0;
  int64_t outputs = 0;
  int64_t operands_and_attributes = 0;
  int64_t declarations = 0;  // opsets, replaceable weights and dynamic dimensions
  int64_t sizes = 0;
  int64_t varied_tensors = 0;  // those that hold more than zeros and ones
  int64_t digits = 0;

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Draft& draft);

}  // namespace ulpine
