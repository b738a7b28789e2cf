#pragma once

#include <map>
#include <span>
#include <string>

#include "graph/graph.h"
#include "tensor/data.h"

namespace ulpine {

// The types of the main graph's values for these inputs, as far as ONNX's inference can tell.
std::map<std::string, Type, std::less<>> infer_types(const Model& model,
                                                     std::span<const Data> inputs);

}  // namespace ulpine
