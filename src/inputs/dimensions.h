#pragma once

#include <span>
#include <string>
#include <vector>

#include "frontends/onnx/schemas/node_inference.h"
#include "inputs/graph_index.h"
#include "inputs/inputs.h"

// Sizes for the dynamic dimensions that the user left open.
namespace ulpine {

// Dynamic, and with a name that ties it to others: "?" and "None" do not.
bool is_named(const Dim& dim);

// What --dim may set: whole names, and the names inside those like "past + 1".
std::vector<std::string> dimension_names(std::span<const ValueInfo> inputs);

struct ChosenShapes {
  std::vector<Known> inputs;  // with every size fixed, and with their values if those are given
  std::map<std::string, Type, std::less<>> types;  // of the graph's values, for those inputs
  // The sizes that neither the user nor the weights decided, as GivenInputs::sizes names them.
  std::map<std::string, int64_t, std::less<>> guessed;
};

// Where the usual sizes do not suit the model, or leave it idle, others are tried. Throws
// InputError if none suits it.
ChosenShapes choose_shapes(const Model& model, const GraphIndex& index, const GivenInputs& given);

}  // namespace ulpine
