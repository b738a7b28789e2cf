#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ulpine {

// Who reads each value of a graph, and which are constants, in its subgraphs too.
class GraphIndex {
 public:
  struct Reader {
    const Node* node;
    size_t operand;
  };

  explicit GraphIndex(const Graph& graph);

  std::span<const Reader> readers(std::string_view name) const;
  // Nothing if the node lacks that operand, or it is no constant.
  Tensor constant(const Node& node, size_t operand) const;

 private:
  void add(const Graph& graph);

  std::unordered_map<std::string_view, std::vector<Reader>> readers_;
  std::unordered_map<std::string_view, Tensor> constants_;
};

}  // namespace ulpine
