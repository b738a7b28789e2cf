#pragma once

#include <compare>
#include <map>
#include <span>
#include <string>

#include "frontends/onnx/schemas/node_inference.h"
#include "inputs/graph_index.h"

namespace ulpine {

// How much of a model has nothing to do at some sizes of its inputs. Less is better.
struct Idleness {
  int64_t empty_values = 0;  // among its inputs and outputs
  int64_t unit_axes = 0;     // nodes that work along an axis of length 1, as an LSTM with one step

  auto operator<=>(const Idleness&) const = default;
};

// `types` are those of the main graph's values for these inputs.
Idleness measure_idleness(const Model& model, const GraphIndex& index,
                          std::span<const Known> inputs,
                          const std::map<std::string, Type, std::less<>>& types);

}  // namespace ulpine
