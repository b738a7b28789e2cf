#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace ulpine {

struct Dim {
  int64_t size = -1;  // negative when dynamic
  std::string name;
};

// A tensor or a sequence of tensors, either of which may be optional.
struct Type {
  DType dtype = DType::undefined;
  std::optional<std::vector<Dim>> shape;  // empty when even the rank is unknown
  bool sequence = false;
  bool optional = false;
};

struct ValueInfo {
  std::string name;
  Type type;
};

struct Graph;

using Attribute =
    std::variant<int64_t, float, std::string, Tensor, std::shared_ptr<const Graph>, Type,
                 std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;

struct Node {
  std::string name;
  std::string op;
  std::string domain;               // empty for ONNX's default domain
  std::vector<std::string> inputs;  // an empty name is an optional operand left out
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  int64_t index = 0;  // its place in the file, which may be unsorted

  // Its name or, without one, that of its first output.
  const std::string& label() const {
    return name.empty() && !outputs.empty() ? outputs.front() : name;
  }

  // Null if the attribute is absent or of another type.
  template <typename T>
  const T* find(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

struct Initializer {
  std::string name;
  Tensor value;
};

struct Graph {
  std::string name;
  std::vector<ValueInfo> inputs;  // those that must be fed: none has an initializer
  std::vector<ValueInfo> outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;                         // each after the nodes that it reads from
  std::map<std::string, Type, std::less<>> types;  // declared or inferred, where known
};

using Opsets = std::map<std::string, int64_t, std::less<>>;  // by domain

// The model's own functions. Opaque, as their attributes may refer to the caller's.
struct LocalFunctions;

// A pure graph with all that its operators refer to: what the reference runs.
struct Model {
  Graph graph;
  Opsets opsets;
  int64_t ir_version = 10;
  std::shared_ptr<const LocalFunctions> functions;
  // Initializers that the file also lists as inputs, so that a user may replace them.
  std::vector<ValueInfo> overridable;
};

}  // namespace ulpine
