#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// Computes a node that the reference lacks, once for each set of inputs, in the declared types.
// An operand that the node leaves out is `none`. Throws Unsupported if it cannot either.
using Fallback = std::function<std::vector<std::vector<Data>>(
    const Node& node, const Opsets& opsets, std::span<const std::vector<Data>> input_sets)>;

// What a backend was allowed to do with the model's float32 tensors.
enum class Precision : uint8_t { declared, tf32, f16, bf16 };

// What a correct backend may do, beyond rounding in the model's own types.
struct Leeway {
  Precision precision = Precision::declared;
  bool narrow_accumulators = false;  // 16-bit kernels may also sum in 16 bits
};

}  // namespace ulpine
