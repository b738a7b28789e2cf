#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "reference/settings.h"

namespace ulpine {

// A way through a model that only some inputs take: a branch, a loop's body, or its second turn.
struct Route {
  const Node* outermost = nullptr;  // the node of the main graph that it lies in
  bool nested = false;              // in a subgraph or a function of that node
  bool taken = false;
};

// How many of an output's elements are of each sort.
struct Census {
  int64_t elements = 0;
  int64_t nan = 0;
  int64_t finite = 0;
};

// What one run of the reference went through.
struct Coverage {
  // Of every If and loop that ran, by a phrase such as 'the else_branch of node "y" (If)'.
  std::map<std::string, Route> routes;
  // Single numbers that values were compared with, which inputs may have to pass or to equal.
  std::set<double> thresholds;
  int64_t nan_operands = 0;  // elements, over all nodes
  int64_t work = 0;          // in elements read
  bool finished = false;     // false if the inputs were refused, or the work passed its limit
  bool refused = false;
  std::vector<Census> outputs;
};

// Whether any input could decide a route.
bool has_routes(const Model& model);

// Throws nothing for inputs that the reference cannot run: they cover what they had reached.
Coverage measure_coverage(const Model& model, std::span<const Data> inputs,
                          const Fallback& fallback, int64_t most_work);

}  // namespace ulpine
