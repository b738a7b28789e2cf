#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"
#include "oracle/acceptance.h"
#include "oracle/judgement.h"
#include "tensor/data.h"

namespace ulpine {

struct Tolerance {
  static constexpr int kLowestLevel = -10;
  static constexpr int kHighestLevel = 4;

  double atol = 0;
  double rtol = 0;
  std::optional<int> level;  // GraphNet's. With one, atol and rtol follow each output's dtype
};

// The atol and rtol that hold for a float type.
Tolerance tolerance_for(DType dtype, const Tolerance& tolerance);

// The fixed rule of other tools: |got - expected| <= atol + rtol * |expected|.
// NaN equals NaN, and integers must be equal.
Judgement judge_by_tolerance(std::span<const ValueInfo> outputs, std::span<const Data> got,
                             std::span<const Data> expected, Tolerance tolerance);

// What judge_by_tolerance accepts for one output.
Acceptance accepted_by_tolerance(const Data& expected, const Tolerance& tolerance);

}  // namespace ulpine
