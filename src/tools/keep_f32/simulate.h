#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "reference/settings.h"

namespace ulpine::precision {

// Every value of one run.
struct Trace {
  std::unordered_map<std::string, Data> values;
  std::unordered_map<std::string, std::vector<Tensor>> operands;  // by a node's operator and output
  std::vector<Data> outputs;
};

// Runs a model as a backend would whose kernels are all exact, and which stores every value in its
// declared type. A node that has the very operands that it had in `earlier` is not run again.
// Throws as run_reference() does.
Trace simulate(const Model& model, std::span<const Data> inputs, const Fallback& fallback,
               const Trace& earlier = {});

}  // namespace ulpine::precision
