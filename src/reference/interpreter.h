#pragma once

#include <span>
#include <string>
#include <vector>

#include "reference/engine/context.h"
#include "reference/engine/value.h"

namespace ulpine {

// How deep subgraphs and functions may call one another.
constexpr int kDeepestCall = 64;

struct Interpretation {
  std::vector<Value> outputs;
  // For each output, "label (Op)" of the first node whose overflow may have reached it, if any.
  std::vector<std::string> overflow_nodes;
  std::vector<std::string> trusted_nodes;
  // The most elements that were held at once by values with shadows, counted for one lane.
  int64_t peak_noisy_elements = 0;
  int64_t noisy_elements = 0;  // and all that were ever computed
};

// Which operators round.
enum class Rounding : uint8_t {
  everywhere,
  at_outputs,  // only the last before each output, so that the shadows cost next to nothing
};

// Runs the reference and context.shadows shadows in lockstep.
Interpretation interpret(const Model& model, std::span<const Data> inputs, Context context,
                         const Fallback& fallback, Rounding rounding);

}  // namespace ulpine
