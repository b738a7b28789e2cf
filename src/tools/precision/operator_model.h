#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/graph.h"
#include "tools/precision/float_grid.h"
#include "tools/precision/spelling.h"

namespace ulpine::precision {

using Intervals = std::map<std::string, Interval, std::less<>>;  // by input

struct OperatorModel {
  Model model;          // in float32
  Intervals intervals;  // of the inputs that not every number suits
};

// A model of one node. `attributes` are "NAME=VALUE", and `shapes` are "[NAME=]2x3"; those
// without a name go to the inputs in order. Throws InputError.
OperatorModel operator_model(const Spelling& spelling, std::span<const std::string> attributes,
                             std::span<const std::string> shapes);

}  // namespace ulpine::precision
