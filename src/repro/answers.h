#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "check/case.h"
#include "check/harness.h"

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

// What `judging` accepts for each output: around `truth`, or without it around the reference.
// `got` is as for Oracle::accepted. Throws as run_reference does.
std::vector<OutputAnswer> answers_for(const Model& model, const std::vector<Data>& inputs,
                                      const Judging& judging, int64_t sample, Harness& harness,
                                      const std::optional<std::vector<Data>>& truth = {},
                                      const std::function<std::vector<Data>()>& got = {});

}  // namespace ulpine::repro
