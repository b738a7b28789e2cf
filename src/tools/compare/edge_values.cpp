#include "tools/compare/edge_values.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "inputs/input_uses.h"
#include "ir/subgraphs.h"

namespace ulpine::diff {
namespace {

// A larger constant would be no edge of the inputs, but an outlier among them.
constexpr double kLargestEdge = 16;

std::vector<double> edges_of(const Graph& graph, const GraphIndex& index) {
  std::set<double> edges = {0, 1, -1};
  const auto add = [&](double value) {
    if (std::abs(value) <= kLargestEdge) edges.insert(value);
  };
  visit_nodes(graph, [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor constant = index.constant(node, i);
      if (constant.size() == 1 && is_float(constant.dtype())) add(constant.double_at(0));
    }
    for (const auto& [name, attribute] : node.attributes) {
      if (const float* value = std::get_if<float>(&attribute)) add(*value);
    }
  });
  return {edges.begin(), edges.end()};
}

}  // namespace

void add_edge_values(const Model& model, const GivenInputs& given, Random& random,
                     std::vector<Data>& inputs) {
  const Graph& graph = model.graph;
  const GraphIndex index(graph);
  const std::vector<double> edges = edges_of(graph, index);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = graph.inputs[i].name;
    const Tensor usual = inputs[i].tensor;
    if (given.values.contains(name) || usual.size() == 0 || !is_float(usual.dtype())) continue;
    const Use use = find_use(name, model, index, graph.types);
    std::vector<double> values = usual.to_doubles();
    const bool is_mask = std::ranges::all_of(values, [](double x) { return x == 0 || x == 1; });
    if (is_mask || !use.structural.empty()) continue;
    for (double& value : values) {
      const std::array choices = {value, std::round(2 * value) / 2, 0.0,
                                  edges[random.between(0, std::ssize(edges) - 1)]};
      const double edge = choices[random.between(0, std::ssize(choices) - 1)];
      if (edge > use.low && edge < use.high && (edge != 0 || !use.nonzero)) value = edge;
    }
    inputs[i] = Tensor::from_doubles(usual.dtype(), usual.shape(), values);
  }
}

}  // namespace ulpine::diff
