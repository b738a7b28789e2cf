#pragma once

#include <span>
#include <vector>

#include "tools/keep_f32/keep_f32.h"
#include "tools/keep_f32/simulate.h"

namespace ulpine::precision {

// Makes copies of a float model in which all nodes but some are narrow: in 16 bits, or quantised.
// They have its inputs and outputs.
class Mixture {
 public:
  enum class Role : uint8_t {
    untouched,  // there is no narrow form of it to choose
    free,
    fixed,  // ONNX does not allow it in that type, or it has a subgraph or a function
  };

  virtual ~Mixture() = default;

  // The float model. Places are those of its nodes.
  virtual const Model& model() const = 0;
  virtual Role role(size_t place) const = 0;
  // Not validated. A weight's elements are shared by all the copies.
  virtual Model mixed(const std::vector<bool>& kept) = 0;

  // The node's range and own error. `wide` are runs with every node kept. `alone` is the first of
  // them again with only this node narrow; null if there is no such run.
  virtual NodeLoss loss_of(size_t place, std::span<const Trace* const> wide,
                           const Trace* alone) = 0;
};

}  // namespace ulpine::precision
