#include "ir/walk.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"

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

// For each node, those that it reads from.
std::vector<std::vector<size_t>> producers_of(const std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, size_t> producer(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty() && !producer.emplace(name, i).second) {
        refuse("\"{}\" is defined twice", name);
      }
    }
  }
  std::vector<std::vector<size_t>> producers(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto add = [&](const std::string& name) {
      const auto found = producer.find(name);
      if (found != producer.end()) producers[i].push_back(found->second);
    };
    std::ranges::for_each(nodes[i].inputs, add);
    std::ranges::for_each(captured_names(nodes[i]), add);
  }
  return producers;
}

// Depth first, without recursion, as a chain may be as long as the graph.
std::vector<size_t> sorted_order(const std::vector<Node>& nodes) {
  enum class State : uint8_t { waiting, open, placed };
  std::vector<std::vector<size_t>> producers = producers_of(nodes);
  std::vector<State> states(nodes.size(), State::waiting);
  std::vector<size_t> order;
  std::vector<size_t> path;
  const auto open = [&](size_t node) {
    if (states[node] == State::open) refuse("{} is part of a cycle", describe(nodes[node]));
    if (states[node] == State::placed) return;
    states[node] = State::open;
    path.push_back(node);
  };
  for (size_t first = 0; first < nodes.size(); ++first) {
    for (open(first); !path.empty();) {
      const size_t node = path.back();
      if (producers[node].empty()) {
        states[node] = State::placed;
        order.push_back(node);
        path.pop_back();
      } else {
        open(producers[node].back());
        producers[node].pop_back();
      }
    }
  }
  return order;
}

}  // namespace

std::string describe(const Node& node) {
  return fmt::format("node \"{}\" ({})", node.label(), node.op);
}

bool sort_nodes(std::vector<Node>& nodes) {
  const std::vector<size_t> order = sorted_order(nodes);
  if (std::ranges::is_sorted(order)) return false;
  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const size_t i : order) sorted.push_back(std::move(nodes[i]));
  nodes = std::move(sorted);
  return true;
}

std::vector<std::string> captured_names(const Node& node) {
  std::vector<std::string> names;
  for (const Graph* graph : subgraphs_of(node)) add_captured(*graph, names);
  return names;
}

const Node* zip_map_behind(const Graph& graph, std::string_view name) {
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.outputs.size() != 1 || node.outputs.front() != name) continue;
    if (node.domain == kMlDomain && node.op == "ZipMap") return &node;
    if (!is_op(node, "Identity") || node.inputs.empty()) break;
    name = node.inputs.front();
  }
  return nullptr;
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
