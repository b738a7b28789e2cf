#pragma once

#include <string_view>

#include "ir/graph.h"
#include "ir/operator_table.h"

namespace onnx {
class OpSchema;
}

// What the frameworks have and ONNX lacks. docs/operators.md defines them.
namespace ulpine {

// The opset of ONNX's operator that a Gradient names.
constexpr int64_t kGradientOpset = 24;

inline bool is_own_operator(std::string_view op) { return !facts_of(op, kOwnDomain).name.empty(); }

// Null if the domain has no such operator.
const onnx::OpSchema* find_own_schema(std::string_view op);

inline bool is_gradient(const Node& node) {
  return node.domain == kOwnDomain && node.op == "Gradient";
}

// The node that a Gradient differentiates, with the same x and the same attributes.
Node forward_node(const Node& gradient);

}  // namespace ulpine
