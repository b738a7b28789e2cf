#pragma once

#include <map>
#include <span>
#include <string>

#include "frontends/onnx/schemas/node_inference.h"
#include "ir/graph.h"
#include "tensor/data.h"

namespace ulpine {

// The types of the main graph's values for these inputs, as far as ONNX's inference can tell.
// Inputs past the end of `inputs` keep their declared types.
std::map<std::string, Type, std::less<>> infer_types(const Model& model,
                                                     std::span<const Data> inputs);

struct Trial {
  std::map<std::string, Type, std::less<>> types;
  // The first node of the main graph that cannot take its inputs, if there is one.
  const Node* failed = nullptr;
  std::string cause;
};

// The same for inputs whose elements need not exist yet.
Trial try_inputs(const Model& model, std::span<const Known> inputs);

// Checks every name, node and type, in subgraphs and function bodies too, and fills Graph::types.
// Throws InputError for an invalid model. Declared shapes that inference contradicts are dropped,
// and then the result is true: the model is no longer the one in its file.
bool validate_model(Model& model);

}  // namespace ulpine
