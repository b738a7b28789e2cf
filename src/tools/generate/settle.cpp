#include "tools/generate/settle.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "reference/reference.h"
#include "tools/generate/soundness.h"

namespace ulpine::generation {
namespace {

using Types = decltype(Graph::types);

constexpr int64_t kLargestValue = 1 << 14;  // elements

std::vector<std::string> names_read_by(const Node& node) {
  std::vector<std::string> names = captured_names(node);
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  return names;
}

void prune(Draft& draft) {
  Graph& graph = draft.graph();
  std::unordered_set<std::string> needed;
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  for (int64_t i = std::ssize(graph.nodes) - 1; i >= 0; --i) {
    if (std::ranges::none_of(graph.nodes[i].outputs, is_needed)) {
      graph.nodes.erase(graph.nodes.begin() + i);
      continue;
    }
    for (std::string& name : names_read_by(graph.nodes[i])) needed.insert(std::move(name));
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) graph.nodes[i].index = i;
  std::erase_if(graph.initializers, [&](const Initializer& item) { return !is_needed(item.name); });
  for (int64_t i = std::ssize(graph.inputs) - 1; i >= 0; --i) {
    if (is_needed(graph.inputs[i].name)) continue;
    graph.inputs.erase(graph.inputs.begin() + i);
    for (std::vector<Data>& set : draft.input_sets) set.erase(set.begin() + i);
  }
}

// A subgraph declares its own types, which hold only while what it is given stays the same.
bool subgraphs_are_current(const Graph& graph, const Types& before) {
  for (const Node& node : graph.nodes) {
    if (!has_subgraph(node)) continue;
    for (const std::string& name : names_read_by(node)) {
      if (name.empty()) continue;
      const auto old = before.find(name);
      const auto now = graph.types.find(name);
      if (old == before.end() || now == graph.types.end() ||
          describe(old->second) != describe(now->second)) {
        return false;
      }
    }
  }
  return true;
}

class Inspector {
 public:
  explicit Inspector(const Graph& graph) : graph_(graph) {}

  void see(const std::string& name, const Data& value, bool computed) {
    if (value.kind != Data::Kind::tensor) return;
    const Tensor& tensor = value.tensor;
    const auto type = graph_.types.find(name);
    clean &= type == graph_.types.end() || fits(tensor.shape(), type->second);
    clean &= is_sound_operand(graph_, name, tensor);
    if (!computed) return;
    clean &= tensor.size() <= kLargestValue;
    if (!is_float(tensor.dtype())) return;
    for (const double element : tensor.to_doubles()) clean &= std::isfinite(element);
  }

  bool clean = true;

 private:
  const Graph& graph_;
};

bool run_one_set(Draft& draft, std::span<const Data> inputs) {
  Graph& graph = draft.graph();
  Inspector inspector(graph);
  for (const auto& [name, value] : graph.initializers) inspector.see(name, value, false);
  for (size_t i = 0; i < inputs.size(); ++i) inspector.see(graph.inputs[i].name, inputs[i], false);
  const ReferenceResult result = run_reference(
      draft.model, inputs, {},
      [&](const std::string& name, const Data& value) { inspector.see(name, value, true); });
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    auto& [name, type] = graph.outputs[i];
    if (type.shape || result.outputs[i].kind != Data::Kind::tensor) continue;
    type.dtype = result.outputs[i].tensor.dtype();
    type.shape.emplace(result.outputs[i].tensor.rank());
    graph.types[name] = type;
  }
  return inspector.clean;
}

template <typename Action>
bool succeeds(const Action& action) {
  try {
    return action();
  } catch (const InputError&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

}  // namespace

bool settle(Draft& draft) {
  return succeeds([&] {
    Graph& graph = draft.graph();
    sort_nodes(graph.nodes);
    prune(draft);
    const Types before = std::exchange(graph.types, {});
    for (ValueInfo& output : graph.outputs) output.type = {};
    validate_model(draft.model);
    return !graph.nodes.empty() && has_sound_nodes(graph) && subgraphs_are_current(graph, before);
  });
}

bool runs_cleanly(Draft& draft) {
  return succeeds([&] {
    return std::ranges::all_of(draft.input_sets,
                               [&](const auto& inputs) { return run_one_set(draft, inputs); });
  });
}

}  // namespace ulpine::generation
