#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "inputs/graph_index.h"

namespace ulpine {

// What the nodes that read an input, directly or through others, ask of its elements.
struct Use {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool nonzero = false;
  bool mask = false;                      // turned into a bias, or read as one by attention
  bool condition = false;                 // cast to bool
  std::optional<int64_t> distinct_along;  // an axis, negative from the end
  // Nodes that read it as a shape, axes or the like, for which no range will do.
  std::vector<GraphIndex::Reader> structural;
};

// `types` gives the sizes of the tables that it indexes.
Use find_use(const std::string& input, const Model& model, const GraphIndex& index,
             const std::map<std::string, Type, std::less<>>& types);

}  // namespace ulpine
