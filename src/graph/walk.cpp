#include "graph/walk.h"

#include <string_view>
#include <unordered_set>

#include "graph/types.h"

namespace ulpine {
namespace {

void add_captured(const Graph& graph, std::vector<std::string>& names) {
  std::unordered_set<std::string> seen(names.begin(), names.end());
  seen.emplace();
  for (const ValueInfo& input : graph.inputs) seen.insert(input.name);
  for (const Initializer& initializer : graph.initializers) seen.insert(initializer.name);
  const auto use = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) use(name);
    for (const std::string& name : captured_names(node)) use(name);
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfo& output : graph.outputs) use(output.name);
}

}  // namespace

std::vector<std::string> captured_names(const Node& node) {
  std::vector<std::string> names;
  for (const auto& [key, value] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
      add_captured(**graph, names);
    }
  }
  return names;
}

Model single_node_model(const Node& node, const Opsets& opsets, std::span<const Data> inputs) {
  Model model{.graph = {.name = node.op, .nodes = {node}}, .opsets = opsets};
  model.graph.nodes.front().index = 0;
  std::vector<std::string> names = node.inputs;
  for (std::string& name : captured_names(node)) names.push_back(std::move(name));

  std::unordered_set<std::string_view> seen = {""};
  for (size_t i = 0; i < names.size() && i < inputs.size(); ++i) {
    if (seen.insert(names[i]).second) model.graph.inputs.push_back({names[i], type_of(inputs[i])});
  }
  for (const std::string& name : node.outputs) {
    if (!name.empty()) model.graph.outputs.push_back({.name = name});
  }
  return model;
}

}  // namespace ulpine
