#pragma once

#include <optional>
#include <string>

#include "tensor/data.h"
#include "tools/compare/codes.h"

namespace ulpine::diff {

// The value of A that one of B stands for, and how their elements correspond.
struct Counterpart {
  std::string name;
  Shape permutation;         // of B's axes, after which the elements are in A's order; may be empty
  std::optional<Grid> grid;  // of B's value, if A's is float

  bool decodes() const { return grid && grid->holds_codes; }
};

// B's value in the shape of A's, and dequantised. A float keeps its type.
Data as_in_a(const Data& own, const Counterpart& counterpart, const Data& theirs);
// A's value in the shape and the type of B's. What is too large for that type becomes its largest.
Data as_in_b(const Data& theirs, const Counterpart& counterpart, const Data& own);

// The largest finite value of a float type. Infinite for others.
double largest_of(DType dtype);
// Finite elements are brought into the range. Shares the elements if all are in it.
Tensor clamped(const Tensor& tensor, double low, double high);

}  // namespace ulpine::diff
