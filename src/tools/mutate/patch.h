#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ulpine::mutate {

using Name = std::string;

// The nodes and constants that one mutation adds, spelled as the opset wants them. Each call gives
// the name of its result. Arguments that add something must be made one after another, as C++
// leaves their order open; a braced list does that.
class Patch {
 public:
  using Attributes = decltype(Node::attributes);

  // Every name begins with `stem`.
  Patch(std::string stem, int64_t opset) : stem_(std::move(stem)), opset_(opset) {}

  int64_t opset() const { return opset_; }

  Name add(std::string op, std::vector<Name> inputs, Attributes attributes = {});
  Name constant(Tensor value);
  Name scalar(DType dtype, double value);
  Name integers(const std::vector<int64_t>& values);

  Name cast(const Name& x, DType from, DType to);
  Name reshape(const Name& x, const Shape& shape);
  Name transpose(const Name& x, const std::vector<int64_t>& perm);
  Name slice(const Name& x, int64_t axis, int64_t start, int64_t end);
  // Squeeze, Unsqueeze, or a reduction that keeps its dimensions.
  Name along(const std::string& op, const Name& x, const std::vector<int64_t>& axes);
  Name reduce_all(const std::string& op, const Name& x);
  std::vector<Name> split(const Name& x, int64_t axis, const std::vector<int64_t>& sizes);

  std::vector<Node> nodes;
  std::vector<Initializer> constants;
  Name result;

 private:
  Name fresh();

  std::string stem_;
  int64_t opset_;
  int names_ = 0;
};

}  // namespace ulpine::mutate
