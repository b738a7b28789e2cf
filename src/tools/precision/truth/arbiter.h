#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "ir/graph.h"
#include "tensor/data.h"
#include "tools/precision/truth/big.h"

namespace ulpine::precision {

// Computes single elements of a model's outputs with MPFR. The model must outlive it.
class Arbiter {
 public:
  explicit Arbiter(const Model& model);

  // Empty if the element depends on an operator that has no formula, or on too many others.
  // The inputs have the shapes that the model declares.
  std::optional<double> exact(std::span<const Data> inputs, size_t output, int64_t index);

  // How many operands it has read so far, or given up on.
  int64_t work() const { return work_; }

 private:
  Big element(const std::string& name, int64_t index);
  Big computed(const Node& node, int64_t index);
  Shape shape_of(const std::string& name) const;

  const Model& model_;
  std::map<std::string, Type, std::less<>> types_;
  std::map<std::string_view, Tensor> tensors_;
  std::map<std::string_view, const Node*> producers_;
  std::map<std::pair<const Node*, int64_t>, Big> known_;
  int64_t work_ = 0;
  int64_t work_limit_ = 0;
  int depth_ = 0;
};

}  // namespace ulpine::precision
