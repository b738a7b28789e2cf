#pragma once

#include "base/error.h"
#include "ir/graph.h"

namespace ulpine {

// The reference cannot run a node on its operands. The message says which node.
class NodeError : public InputError {
 public:
  NodeError(const Node& node, const std::string& message, std::string hint = {})
      : InputError(message, std::move(hint)), outputs(node.outputs) {}

  std::vector<std::string> outputs;  // the node's
};

}  // namespace ulpine
