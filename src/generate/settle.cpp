#include "generate/settle.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "graph/shapes.h"
#include "graph/types.h"
#include "graph/walk.h"
#include "reference/reference.h"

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

std::string_view text_of(const Node& node, std::string_view attribute) {
  const std::string* text = node.find<std::string>(attribute);
  return text != nullptr ? *text : std::string_view();
}

bool all_below(const Shape* values, const Shape* limits) {
  for (size_t i = 0; values != nullptr && i < values->size(); ++i) {
    if ((*values)[i] >= (limits != nullptr ? (*limits)[i % limits->size()] : 1)) return false;
  }
  return true;
}

// What the specification's text or every runtime demands, and inference does not check.
bool has_sound_attributes(const Node& node, const Draft& draft) {
  if (node.op == "LSTM" || node.op == "GRU" || node.op == "RNN") {
    const auto* activations = node.find<std::vector<std::string>>("activations");
    const size_t each = node.op == "LSTM" ? 3 : node.op == "GRU" ? 2 : 1;
    const size_t ways = text_of(node, "direction") == "bidirectional" ? 2 : 1;
    return node.attributes.contains("hidden_size") &&
           (activations == nullptr || activations->size() == each * ways);
  }
  if (node.op == "Mod" || node.attributes.contains("block_size")) {
    const Type* second = node.inputs.size() > 1 ? draft.tensor_type(node.inputs[1]) : nullptr;
    if (second == nullptr) return false;
    if (node.op != "Mod") return second->shape->size() > 1;
    const int64_t* fmod = node.find<int64_t>("fmod");
    return !is_float(second->dtype) || (fmod != nullptr && *fmod == 1);
  }
  const Shape* pads = node.find<Shape>("pads");
  if (node.attributes.contains("auto_pad") && text_of(node, "auto_pad") != "NOTSET") {
    if (pads != nullptr || node.attributes.contains("ceil_mode")) return false;
    if (node.op.find("Conv") != std::string::npos && node.attributes.contains("dilations")) {
      return false;
    }
  }
  if (node.op.ends_with("Pool")) return all_below(pads, node.find<Shape>("kernel_shape"));
  if (node.op == "Resize") {
    const std::string_view mode = text_of(node, "mode");
    return (mode == "cubic" || !node.attributes.contains("exclude_outside")) &&
           (mode == "cubic" || mode == "linear" || !node.attributes.contains("antialias"));
  }
  return all_below(node.find<Shape>("output_padding"), node.find<Shape>("strides"));
}

// A window must fit in its image, and a reflection needs two elements.
bool has_sound_shapes(const Node& node, const Draft& draft) {
  const bool slides = node.op.ends_with("Pool") || node.op.find("Conv") != std::string::npos;
  if (!slides && (node.op != "Pad" || text_of(node, "mode") != "reflect")) return true;
  const Type* image = draft.tensor_type(node.inputs.front());
  const Type* result = draft.tensor_type(node.outputs.front());
  if (image == nullptr || result == nullptr) return true;
  const std::vector<Dim>& dims = *result->shape;
  if (slides) return dims.size() > 2 && std::ranges::count(dims, 0, &Dim::size) == 0;
  return std::ranges::equal(*image->shape, dims, [](const Dim& before, const Dim& after) {
    return before.size != 1 || after.size <= 1;
  });
}

class Inspector {
 public:
  explicit Inspector(const Graph& graph) : graph_(graph) {
    for (const Node& node : graph.nodes) {
      if (node.op == "Div" || node.op == "Mod") divisors_.insert(node.inputs[1]);
    }
  }

  void see(const std::string& name, const Data& value, bool computed) {
    if (value.kind != Data::Kind::tensor) return;
    const Tensor& tensor = value.tensor;
    const auto type = graph_.types.find(name);
    clean &= type == graph_.types.end() || fits(tensor.shape(), type->second);
    clean &= !computed || tensor.size() <= kLargestValue;
    const bool divides = divisors_.contains(name);
    if (!divides && !(computed && is_float(tensor.dtype()))) return;
    for (const double element : tensor.to_doubles()) {
      clean &= std::isfinite(element) && !(divides && element == 0);
    }
  }

  bool clean = true;

 private:
  const Graph& graph_;
  std::unordered_set<std::string_view> divisors_;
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
    const auto is_sound = [&](const Node& node) {
      return has_sound_attributes(node, draft) && has_sound_shapes(node, draft);
    };
    return !graph.nodes.empty() && std::ranges::all_of(graph.nodes, is_sound) &&
           subgraphs_are_current(graph, before);
  });
}

bool runs_cleanly(Draft& draft) {
  return succeeds([&] {
    return std::ranges::all_of(draft.input_sets,
                               [&](const auto& inputs) { return run_one_set(draft, inputs); });
  });
}

}  // namespace ulpine::generation
