#pragma once

#include <string>
#include <vector>

#include "inputs/inputs.h"
#include "ir/graph.h"

namespace ulpine::diff {

struct Interface {
  std::vector<size_t> inputs;   // for each of B's, its place among A's
  std::vector<size_t> outputs;  // for each of A's, its place among B's
  std::vector<std::string> notes;
};

// By name, and what is left by place. B may lack inputs, and may have further outputs.
// Throws InputError, which describes both under these names.
Interface pair_interfaces(const Graph& a, const Graph& b, const std::string& a_name,
                          const std::string& b_name);

// Whether all inputs and outputs have the same names, in the same order, and shapes that agree.
bool have_one_interface(const Graph& a, const Graph& b);

// Where B fixes a size that A leaves open, and the user has not chosen, takes B's.
void adopt_sizes(const Graph& a, const Graph& b, const Interface& interface, GivenInputs& given);

// A's inputs in B's order and types. Throws InputError for one that B cannot take.
std::vector<Data> inputs_for(const Graph& b, const Interface& interface,
                             std::span<const Data> of_a);

}  // namespace ulpine::diff
