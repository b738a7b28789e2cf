#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph.h"
#include "tools/precision/truth/big.h"

// Operators in MPFR, one element at a time. They share no formula with the reference.
namespace ulpine::precision {

struct Site {
  const Node* node;
  int64_t opset;
  std::vector<Shape> shapes;  // of the operands
  Shape shape;                // of the first result
  std::function<Big(size_t operand, int64_t index)> read;

  bool has(size_t operand) const {
    return operand < node->inputs.size() && !node->inputs[operand].empty();
  }
  template <typename T>
  T attribute(std::string_view name, const T& otherwise) const {
    const T* given = node->find<T>(name);
    return given != nullptr ? *given : otherwise;
  }
  // The element of an operand that broadcasts to this element of the result.
  Big broadcast(size_t operand, int64_t index) const;
};

// The place in a tensor of shape `from` that broadcasts to `index` in one of shape `to`.
int64_t broadcast_index(const Shape& from, const Shape& to, int64_t index);

// Empty for an operator that they do not know.
std::optional<Big> pointwise_formula(const Site& site, int64_t index);
std::optional<Big> summing_formula(const Site& site, int64_t index);

// The places that differ from `index` only along `axes`, in order.
std::vector<int64_t> places_along(const Shape& shape, int64_t index, std::vector<int64_t> axes);

}  // namespace ulpine::precision
