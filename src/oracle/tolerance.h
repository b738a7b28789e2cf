#pragma once

#include <span>

#include "graph/graph.h"
#include "oracle/judgement.h"
#include "tensor/data.h"

namespace ulpine {

struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

// The fixed rule of other tools: |got - expected| <= atol + rtol * |expected|.
// NaN equals NaN, and integers must be equal.
Judgement judge_by_tolerance(std::span<const ValueInfo> outputs, std::span<const Data> got,
                             std::span<const Data> expected, Tolerance tolerance);

}  // namespace ulpine
