#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

// What ONNX's schemas say about one node.
namespace ulpine {

// What is known of a value before the model runs.
struct Known {
  Type type;
  Tensor value;  // if it is a constant
};

// Gives the types of a subgraph's outputs from those of its inputs.
using SubgraphTypes = std::function<std::vector<Type>(const Graph&, std::span<const Type>)>;

// Whether there is a schema for the node. Throws InputError if the node breaks that definition,
// or if neither ONNX nor ONNX Runtime has such an operator in the default domain.
bool verify_node(const Node& node, int64_t opset);

// One entry for each output of a node that has one, or none if only its function body can
// tell. Throws InputError if the inputs do not fit.
std::vector<Known> infer_node(const Node& node, int64_t opset, std::span<const Known> inputs,
                              const SubgraphTypes& subgraph_types);

// The same by the library's newest schema, without asking whether it allows the inputs' dtypes.
std::vector<Type> infer_for_any_types(const Node& node, std::span<const Known> inputs);

}  // namespace ulpine
