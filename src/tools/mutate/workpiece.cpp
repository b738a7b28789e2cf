#include "tools/mutate/workpiece.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "frontends/onnx/schemas/node_inference.h"
#include "ir/limits.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "tools/mutate/patch.h"

namespace ulpine::mutate {
namespace {

// Before this version, an initializer that is listed as an input is constant all the same.
constexpr int64_t kOverridingIr = 4;

bool uses_prefix(const Graph& graph, const std::string& prefix) {
  const auto uses = [&](const std::string& name) {
    return name.starts_with(prefix) &&
           std::isdigit(static_cast<unsigned char>(name[prefix.size()])) != 0;
  };
  const auto node_uses = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, uses) ||
           std::ranges::any_of(subgraphs_of(node),
                               [&](const Graph* inner) { return uses_prefix(*inner, prefix); });
  };
  return std::ranges::any_of(graph.inputs, uses, &ValueInfo::name) ||
         std::ranges::any_of(graph.initializers, uses, &Initializer::name) ||
         std::ranges::any_of(graph.nodes, node_uses);
}

template <typename Range>
bool has(const Range& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

std::string_view key_of(const Node& node) {
  const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return named == node.outputs.end() ? std::string_view() : *named;
}

Workpiece::Workpiece(const Model& seed)
    : model_(seed),
      opset_(model_.opsets.emplace("", kOldestOpset).first->second),
      prefix_("m"),
      live_(seed.graph.nodes.size(), true) {
  if (model_.ir_version < kOverridingIr) model_.overridable.clear();
  model_.ir_version = std::max(model_.ir_version, kOverridingIr);
  while (uses_prefix(seed.graph, prefix_)) prefix_ += 'm';
  for (const auto& [name, value] : seed.graph.initializers) constants_[name] = value;
  for (const Node& node : seed.graph.nodes) {
    const auto* value = node.find<Tensor>("value");
    if (value != nullptr && is_op(node, "Constant")) constants_[node.outputs[0]] = *value;
  }
}

std::vector<size_t> Workpiece::live_places() const {
  std::vector<size_t> places;
  for (size_t i = 0; i < live_.size(); ++i) {
    if (live_[i] && !key_of(node(i)).empty()) places.push_back(i);
  }
  return places;
}

std::optional<size_t> Workpiece::place_of(std::string_view key) const {
  for (const size_t place : live_places()) {
    if (key_of(node(place)) == key) return place;
  }
  return std::nullopt;
}

const Node* Workpiece::producer(size_t place, size_t operand, std::string_view op) const {
  const std::string& name = node(place).inputs[operand];
  if (origins_.contains(name)) return nullptr;
  while (place-- > 0) {
    if (!live_[place] || !has(node(place).outputs, name)) continue;
    return is_op(node(place), op) ? &node(place) : nullptr;
  }
  return nullptr;
}

bool Workpiece::is_known_before(const std::string& name, size_t place) const {
  while (place-- > 0) {
    if (live_[place] && has(node(place).outputs, name)) return true;
  }
  const auto named = [&](const auto& item) { return item.name == name; };
  return std::ranges::any_of(model_.graph.inputs, named) ||
         std::ranges::any_of(model_.graph.initializers, named);
}

const std::string& Workpiece::origin(const std::string& name) const {
  const auto found = origins_.find(name);
  return found == origins_.end() ? name : found->second;
}

Type Workpiece::type(const std::string& name) const {
  if (const Tensor value = constant(origin(name))) return type_of(value);
  const auto found = model_.graph.types.find(origin(name));
  if (found == model_.graph.types.end() || found->second.sequence || found->second.optional) {
    return {};
  }
  return found->second;
}

Tensor Workpiece::constant(const std::string& name) const {
  const auto found = constants_.find(name);
  return found == constants_.end() ? Tensor() : found->second;
}

bool Workpiece::is_overridable(const std::string& name) const {
  return std::ranges::count(model_.overridable, name, &ValueInfo::name) > 0;
}

void Workpiece::insert(size_t place, const Patch& patch, bool live) {
  Graph& graph = model_.graph;
  const int64_t index = node(place).index;
  const auto first =
      graph.nodes.insert(graph.nodes.begin() + place, patch.nodes.begin(), patch.nodes.end());
  for (Node& added : std::span(first, patch.nodes.size())) added.index = index;
  live_.insert(live_.begin() + place, patch.nodes.size(), live);
  for (const Initializer& constant : patch.constants) {
    graph.initializers.push_back(constant);
    if (live) constants_[constant.name] = constant.value;
  }
}

void Workpiece::wrap(size_t place, size_t operand, const Patch& patch) {
  std::string& edge = model_.graph.nodes[place].inputs[operand];
  origins_.emplace(patch.result, origin(edge));
  edge = patch.result;
  insert(place, patch, false);
}

void Workpiece::replace(size_t place, const Patch& patch) {
  std::vector<Node>& nodes = model_.graph.nodes;
  const Node old = node(place);
  insert(place, patch, true);
  const size_t end = place + patch.nodes.size();
  nodes.erase(nodes.begin() + end);
  live_.erase(live_.begin() + end);
  nodes[end - 1].name = old.name;
  nodes[end - 1].outputs = old.outputs;
  for (size_t i = place; i + 1 < end; ++i) infer_types(nodes[i]);
  for (const std::string& name : old.inputs) drop_if_unread(name);
}

void Workpiece::make_input(size_t place, size_t operand, const Patch& patch) {
  const std::string name = node(place).inputs[operand];
  model_.overridable.push_back({patch.result, type(name)});
  if (patch.result == name) return;
  wrap(place, operand, patch);
  constants_[patch.result] = constant(name);
  drop_if_unread(name);
}

void Workpiece::make_constant(const std::string& name) {
  std::erase_if(model_.overridable, [&](const ValueInfo& input) { return input.name == name; });
}

void Workpiece::infer_types(const Node& node) {
  std::vector<Known> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back({type(name), constant(name)});
    if (!name.empty() && inputs.back().type.dtype == DType::undefined) return;
  }
  try {
    const std::vector<Known> outputs = infer_node(node, opset_, inputs, {});
    if (!outputs.empty()) model_.graph.types[node.outputs[0]] = outputs[0].type;
  } catch (const InputError&) {
    return;  // a declared shape was stale, so the result stays untyped and is not mutated
  }
}

// A reader that is left over would keep a compiler from fusing what it reads.
void Workpiece::drop_if_unread(const std::string& name) {
  Graph& graph = model_.graph;
  const std::optional<size_t> place = place_of(name);
  if (!place || node(*place).outputs.size() > 1) return;
  const auto reads = [&](const Node& reader) {
    return has(reader.inputs, name) || has(captured_names(reader), name);
  };
  if (std::ranges::count(graph.outputs, name, &ValueInfo::name) > 0 ||
      std::any_of(graph.nodes.begin() + *place, graph.nodes.end(), reads)) {
    return;
  }
  const std::vector<std::string> inputs = node(*place).inputs;
  graph.nodes.erase(graph.nodes.begin() + *place);
  live_.erase(live_.begin() + *place);
  for (const std::string& input : inputs) drop_if_unread(input);
}

}  // namespace ulpine::mutate
