#include "tools/reduce/complexity.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/subgraphs.h"

namespace ulpine {
namespace {

// Zero and one are the plainest numbers. Any other costs the bits of its mantissa.
int64_t digits_of(double x) {
  constexpr int kMantissaBits = std::numeric_limits<double>::digits - 1;
  if (x == 0 || x == 1) return x == 0 ? 0 : 1;
  const int unused = std::min(std::countr_zero(std::bit_cast<uint64_t>(x)), kMantissaBits);
  return 2 + kMantissaBits - unused + (x == std::trunc(x) ? 0 : 1);
}

void count_tensor(const Tensor& tensor, Complexity& score) {
  for (const int64_t length : tensor.shape()) score.sizes += length;
  std::array<double, 1024> buffer{};
  bool varied = false;
  for (int64_t first = 0; first < tensor.size(); first += std::ssize(buffer)) {
    const auto run = std::span(buffer).first(std::min(std::ssize(buffer), tensor.size() - first));
    tensor.read(first, run);
    for (const double x : run) {
      const int64_t digits = digits_of(x);
      score.digits += digits;
      varied |= digits > 1;
    }
  }
  score.varied_tensors += varied ? 1 : 0;
}

}  // namespace

Complexity complexity_of(const Draft& draft) {
  const Model& model = draft.model;
  const Graph& graph = model.graph;
  Complexity score{.has_functions = model.functions != nullptr,
                   .nodes = std::ssize(graph.nodes),
                   .outputs = std::ssize(graph.outputs),
                   .declarations = std::ssize(model.opsets) + std::ssize(model.overridable)};
  for (const auto& [key, values] : draft.backend.options) score.settings += std::ssize(values);
  any_node(graph, [&](const Node& node) {
    score.bodies += has_subgraph(node) ? 1 : 0;
    score.operands_and_attributes += std::ssize(node.inputs) + std::ssize(node.attributes);
    return false;
  });
  for (const auto& [name, type] : graph.inputs) {
    const auto is_dynamic = [](const Dim& dim) { return dim.size < 0; };
    score.declarations += type.shape ? std::ranges::count_if(*type.shape, is_dynamic) : 1;
    if (const Tensor& value = draft.inputs.at(name).tensor) count_tensor(value, score);
  }
  for (const auto& [name, value] : graph.initializers) {
    count_tensor(value, score);
    if (!may_be_shape(value)) continue;
    // INT64_MAX, for the end of a slice, must not overflow the sum.
    for (const int64_t size : value.to_integers())
      score.sizes += std::clamp<int64_t>(size, 0, INT32_MAX);
  }
  return score;
}

}  // namespace ulpine
