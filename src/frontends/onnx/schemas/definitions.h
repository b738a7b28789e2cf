#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// What an operator takes, for code that builds a node from a user's words.
namespace ulpine {

struct FormalInput {
  std::string name;
  bool optional = false;
  bool variadic = false;
  // Undefined if it is a float of the first input's type.
  DType dtype = DType::undefined;
};

struct OperatorDefinition {
  std::vector<FormalInput> inputs;
  // A value of each attribute's type. Those that take graphs or tensors are left out.
  std::map<std::string, Attribute, std::less<>> attributes;
};

// Those of ONNX's default domain that are not withdrawn.
std::vector<std::string> onnx_operators();

std::optional<OperatorDefinition> find_definition(const Node& node, int64_t opset);

}  // namespace ulpine
