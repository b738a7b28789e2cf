#include "ir/slice.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "ir/operator_table.h"
#include "ir/types.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

NodeSet places_of(const std::vector<bool>& mask) {
  NodeSet nodes;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) nodes.push_back(i);
  }
  return nodes;
}

}  // namespace

NodeSet unite(const NodeSet& a, const NodeSet& b) {
  NodeSet both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

NodeSet subtract(const NodeSet& from, const NodeSet& these) {
  NodeSet rest;
  std::ranges::set_difference(from, these, std::back_inserter(rest));
  return rest;
}

NamedValues outputs_by_name(const Graph& graph, std::span<const Data> outputs) {
  NamedValues values;
  for (size_t i = 0; i < outputs.size(); ++i) values[graph.outputs[i].name] = outputs[i];
  return values;
}

Dataflow::Dataflow(const Model& model) : model_(model), reads_(model.graph.nodes.size()) {
  const Graph& graph = model.graph;
  for (const Initializer& weight : graph.initializers) {
    flows_[weight.name] = {.weight = &weight, .fixed = true};
  }
  if (model.ir_version > 3) {
    for (const ValueInfo& input : model.overridable) flows_[input.name].fixed = false;
  }
  for (const auto& [name, type] : graph.types) flows_[name].type = &type;
  for (const auto& [name, type] : graph.inputs) flows_[name].type = &type;
  for (const auto& [name, type] : graph.outputs) flows_[name].is_output = true;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    reads_[i] = node.inputs;
    std::ranges::move(captured_names(node), std::back_inserter(reads_[i]));
    std::erase(reads_[i], "");
    for (const std::string& name : reads_[i]) flows_[name].readers.push_back(i);
    const bool fixed = computes_fixed(i);
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      flows_[name].producer = i;
      flows_[name].fixed = fixed;
    }
  }
}

bool Dataflow::computes_fixed(size_t node) const {
  const Node& maker = model_.graph.nodes[node];
  if (is_kind(maker, OpKind::measure)) return true;
  return !is_kind(maker, OpKind::random) &&
         std::ranges::all_of(reads_[node], [&](const auto& name) { return flow(name).fixed; });
}

bool Dataflow::is_fixed(const std::string& name) const { return flow(name).fixed; }

std::vector<bool> Dataflow::mask(const NodeSet& nodes) const {
  std::vector<bool> inside(reads_.size());
  for (const size_t node : nodes) inside[node] = true;
  return inside;
}

NodeSet Dataflow::all() const {
  NodeSet nodes(reads_.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

Names Dataflow::needs(const NodeSet& nodes) const {
  const std::vector<bool> inside = mask(nodes);
  std::unordered_set<std::string_view> read;
  Names computed;
  for (const size_t node : nodes) {
    for (const std::string& name : reads_[node]) {
      const std::optional<size_t> producer = flow(name).producer;
      if (read.insert(name).second && producer && !inside[*producer]) computed.push_back(name);
    }
  }
  Names names;
  for (const ValueInfo& input : model_.graph.inputs) {
    if (read.contains(input.name)) names.push_back(input.name);
  }
  std::ranges::move(computed, std::back_inserter(names));
  return names;
}

Names Dataflow::gives(const NodeSet& nodes) const {
  const std::vector<bool> inside = mask(nodes);
  Names names;
  for (const size_t node : nodes) {
    for (const std::string& name : model_.graph.nodes[node].outputs) {
      if (name.empty()) continue;
      const Flow& value = flow(name);
      const auto kept = std::ranges::count_if(value.readers, [&](size_t i) { return inside[i]; });
      // A constant that is an output too may no longer count as one.
      const bool leaves = kept < std::ssize(value.readers) && !(value.fixed && kept > 0);
      if (value.is_output || leaves) names.push_back(name);
    }
  }
  if (names.empty() && !nodes.empty()) {
    names = model_.graph.nodes[nodes.back()].outputs;
    std::erase(names, "");
  }
  return names;
}

NodeSet Dataflow::ancestors(std::span<const std::string> names,
                            const std::function<bool(const std::string&)>& at_hand) const {
  std::vector<bool> found(reads_.size());
  NodeSet nodes;
  const auto follow = [&](std::span<const std::string> values) {
    for (const std::string& name : values) {
      const std::optional<size_t> producer = flow(name).producer;
      if (!producer || found[*producer] || (at_hand && at_hand(name))) continue;
      found[*producer] = true;
      nodes.push_back(*producer);
    }
  };
  follow(names);
  for (size_t next = 0; next < nodes.size();) follow(reads_[nodes[next++]]);
  std::ranges::sort(nodes);
  return nodes;
}

NodeSet Dataflow::closed(const NodeSet& nodes) const {
  std::vector<bool> inside = mask(nodes);
  for (const size_t node : ancestors(needs(nodes))) {
    for (const std::string& name : reads_[node]) {
      const std::optional<size_t> producer = flow(name).producer;
      if (producer && inside[*producer]) inside[node] = true;
    }
  }
  return places_of(inside);
}

std::vector<size_t> Dataflow::by_distance(const NodeSet& seeds, const NodeSet& within) const {
  std::vector<bool> waiting = mask(subtract(within, seeds));
  std::vector<size_t> order = seeds;
  const auto reach = [&](size_t node) {
    if (waiting[node]) order.push_back(node);
    waiting[node] = false;
  };
  for (size_t next = 0; next < order.size();) {
    const size_t node = order[next++];
    for (const std::string& name : reads_[node]) {
      if (const std::optional<size_t> producer = flow(name).producer) reach(*producer);
    }
    for (const std::string& name : model_.graph.nodes[node].outputs) {
      if (!name.empty()) std::ranges::for_each(flow(name).readers, reach);
    }
  }
  std::for_each(within.rbegin(), within.rend(), reach);
  return order;
}

// Dimensions stay as dynamic as they were, for compilers fuse by what they know of them.
Type Slicer::input_type(const std::string& name, const Data& value) const {
  const Flow& known = flow(name);
  if (known.type == nullptr) return type_of(value);
  if (!known.producer || value.kind != Data::Kind::tensor) return *known.type;
  Type type = *known.type;
  if (!type.shape || !fits(value.tensor.shape(), type)) type.shape = type_of(value).shape;
  return type;
}

bool Slicer::lacks_type(const std::string& name) const {
  const Type* type = flow(name).type;
  return type == nullptr || (!type->shape && !type->sequence);
}

Type Slicer::output_type(const std::string& name, const NamedValues& values) const {
  Type type = flow(name).type != nullptr ? *flow(name).type : Type();
  const auto value = values.find(name);
  if (!lacks_type(name) || value == values.end()) return type;
  const Type actual = type_of(value->second);
  if (type.dtype == DType::undefined) type = actual;
  if (actual.shape) type.shape = std::vector<Dim>(actual.shape->size());
  return type;
}

Slice Slicer::cut(const NodeSet& nodes, std::span<const std::string> outputs,
                  const NamedValues& values) const {
  Model part{.graph = {.name = model_.graph.name},
             .opsets = model_.opsets,
             .ir_version = model_.ir_version,
             .functions = model_.functions};
  Graph& graph = part.graph;
  Slice slice;
  for (const std::string& name : needs(nodes)) {
    const Data& value = values.at(name);
    const Type type = input_type(name, value);
    if (is_fixed(name) && value.kind == Data::Kind::tensor && !type.optional) {
      graph.initializers.push_back({name, value.tensor});
    } else {
      graph.inputs.push_back({name, type});
      slice.inputs.push_back(value);
    }
    graph.types[name] = type;
  }
  graph.nodes.reserve(nodes.size());
  for (const size_t node : nodes) {
    graph.nodes.push_back(model_.graph.nodes[node]);
    for (const std::string& name : reads_[node]) {
      const Initializer* weight = flow(name).weight;
      if (weight != nullptr && graph.types.emplace(name, type_of(weight->value)).second) {
        graph.initializers.push_back(*weight);
      }
    }
    for (const std::string& name : graph.nodes.back().outputs) {
      if (!name.empty() && flow(name).type != nullptr) graph.types[name] = *flow(name).type;
    }
  }
  for (const ValueInfo& input : model_.overridable) {
    if (graph.types.contains(input.name)) part.overridable.push_back(input);
  }
  for (const std::string& name : outputs) {
    graph.outputs.push_back({name, output_type(name, values)});
  }
  slice.subject = subject_.changed_to(std::move(part));
  return slice;
}

}  // namespace ulpine
