#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "emit/call.h"

namespace ulpine::emitter {

struct Step {
  Call call;
  std::vector<const Variable*> results;  // null for one that the node leaves out
};

// A model as straight-line code, with its functions expanded.
struct Plan {
  std::deque<Variable> variables;  // a deque, as the rest points into it
  std::vector<const Variable*> inputs;
  std::vector<Step> steps;
  std::vector<const Variable*> outputs;
  std::set<std::string> composed;  // the operators that take several calls
};

// Throws Unsupported.
Plan make_plan(const Model& model, const Table& table);

}  // namespace ulpine::emitter
