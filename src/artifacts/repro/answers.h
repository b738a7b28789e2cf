#pragma once

#include <span>
#include <vector>

#include "oracle/acceptance.h"

namespace ulpine::repro {

// One tensor of an output.
struct Answer {
  Tensor expected;  // of the output's own type
  // float64: how far under and over `expected` a right result may be. Infinite where undecided.
  Tensor below;
  Tensor above;
  Tensor may_overflow;  // as Acceptance has it
};

struct OutputAnswer {
  Data::Kind kind = Data::Kind::none;
  std::vector<Answer> parts;
};

// The same bands around centres of the outputs' own types, as a file can store them.
std::vector<OutputAnswer> answers_for(std::span<const Acceptance> accepted);

}  // namespace ulpine::repro
