#pragma once

#include "base/error.h"

namespace ulpine {

// The reference cannot run a node on its operands. The message says which node.
class NodeError : public InputError {
  using InputError::InputError;
};

}  // namespace ulpine
