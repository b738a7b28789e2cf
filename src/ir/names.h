#pragma once

#include <map>
#include <string>

#include "ir/graph.h"

namespace ulpine {

// Whether it is an operand of one of the graph's own nodes.
bool is_read(const Graph& graph, const std::string& value);

// Gives each value its name in `outer`, or else the prefix. A graph forgets its types.
struct Renaming {
  std::string prefix;
  std::map<std::string, std::string> outer;

  void apply(std::string& name) const;
  void apply(Graph& graph) const;
};

}  // namespace ulpine
