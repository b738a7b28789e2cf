#include "ir/structure.h"

#include <algorithm>
#include <ranges>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

void collect(const Graph& graph, std::set<std::string>& found) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    for (const Graph* body : subgraphs_of(node)) collect(*body, found);
    const OpFacts& facts = facts_of(node);
    // A count that comes through any other operator is data.
    const bool passes_on =
        facts.has(kShapeArithmetic) &&
        std::ranges::any_of(node.outputs, [&](const auto& name) { return found.contains(name); });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].empty()) continue;
      if (passes_on || facts.operands.shapes.contains(i) || facts.operands.settings.contains(i))
        found.insert(node.inputs[i]);
    }
  }
}

}  // namespace

std::set<std::string> structural_values(const Graph& graph) {
  std::set<std::string> found;
  collect(graph, found);
  return found;
}

Tensor tensor_in(const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return *tensor;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute)) {
    return Tensor::from_integers(DType::i64, {std::ssize(*list)}, *list);
  }
  const auto* list = std::get_if<std::vector<float>>(&attribute);
  if (list == nullptr) return {};
  return Tensor::from_doubles(DType::f32, {std::ssize(*list)},
                              std::vector<double>(list->begin(), list->end()));
}

std::string attribute_with_weights(const Node& node) {
  if (node.domain.empty() && node.op != "TfIdfVectorizer") return {};
  for (const auto& [key, attribute] : node.attributes) {
    const Tensor tensor = tensor_in(attribute);
    if (tensor && (is_float(tensor.dtype()) || node.domain != kMicrosoftDomain)) return key;
  }
  return {};
}

}  // namespace ulpine
