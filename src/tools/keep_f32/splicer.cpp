#include "tools/keep_f32/splicer.h"

#include <algorithm>

#include "base/error.h"
#include "base/warnings.h"
#include "frontends/onnx/schemas/inline_functions.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/walk.h"
#include "judge/fallback.h"
#include "tools/compare/compare.h"
#include "tools/compare/evidence.h"
#include "tools/keep_f32/distance.h"
#include "tools/precision/opset.h"

namespace ulpine::precision {
namespace {

int64_t default_opset(const Model& model) {
  return model.opsets.contains("") ? model.opsets.at("") : 0;
}

void add_suffix(Graph& graph, const std::string& suffix) {
  const auto rename = [&](std::string& name) { name += name.empty() ? "" : suffix; };
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (ValueInfo& port : *ports) rename(port.name);
  }
  for (Initializer& weight : graph.initializers) rename(weight.name);
  for (auto& [name, type] : std::exchange(graph.types, {})) graph.types[name + suffix] = type;
  for (Node& node : graph.nodes) {
    rename(node.name);
    std::ranges::for_each(node.inputs, rename);
    std::ranges::for_each(node.outputs, rename);
    edit_subgraphs(node, [&](Graph& body) { add_suffix(body, suffix); });
  }
}

// No name of the graph has it.
std::string free_suffix(const Graph& graph) {
  std::string suffix = "_q";
  const auto has_it = [&](const std::string& name) { return name.find(suffix) != name.npos; };
  while (std::ranges::any_of(graph.inputs, has_it, &ValueInfo::name) ||
         std::ranges::any_of(graph.initializers, has_it, &Initializer::name) ||
         any_node(graph, [&](const Node& node) {
           return has_it(node.name) || std::ranges::any_of(node.outputs, has_it);
         })) {
    suffix += 'q';
  }
  return suffix;
}

DType dtype_in(const Graph& graph, const std::string& name) {
  const auto weight = std::ranges::find(graph.initializers, name, &Initializer::name);
  if (weight != graph.initializers.end()) return weight->value.dtype();
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    const auto port = std::ranges::find(*ports, name, &ValueInfo::name);
    if (port != ports->end() && port->type.dtype != DType::undefined) return port->type.dtype;
  }
  const auto found = graph.types.find(name);
  return found == graph.types.end() ? DType::undefined : found->second.dtype;
}

// The nodes that compute a value from those that are `at_hand`, without those behind shapes.
NodeSet segment_behind(const diff::Side& side, const std::string& value,
                       const std::function<bool(const std::string&)>& at_hand) {
  return side.ancestors(Names{value}, [&](const std::string& name) {
    const Node* maker = side.maker(name);
    return name != value && (at_hand(name) || (maker && is_kind(*maker, OpKind::measure)));
  });
}

// The bits of the narrowest type that the nodes read.
int narrowest_bits(const diff::Side& side, const NodeSet& nodes) {
  int bits = info(DType::f32).bits;
  for (const size_t place : nodes) {
    for (const std::string& name : side.reads(place)) {
      const DType dtype = dtype_in(side.graph(), name);
      if (dtype != DType::undefined && dtype != DType::boolean)
        bits = std::min<int>(bits, info(dtype).bits);
    }
  }
  return bits;
}

// Whether the nodes compute from the inputs, or look them up in a table.
bool is_a_layer(const diff::Side& side, const NodeSet& nodes) {
  return std::ranges::any_of(nodes, [&](size_t place) {
    const Node& node = side.node(place);
    const bool looks_up = facts_of(node).operands.indices[0].operand != kNoOperand &&
                          !side.varies(node.inputs.front());
    return side.varies(node.outputs.front()) && (looks_up || diff::computes(node));
  });
}

Node conversion(const std::string& from, DType from_type, const std::string& to, DType to_type) {
  if (from_type == to_type) return {.op = "Identity", .inputs = {from}, .outputs = {to}};
  return {.op = "Cast",
          .inputs = {from},
          .outputs = {to},
          .attributes = {{"to", static_cast<int64_t>(to_type)}}};
}

// Without the nodes and weights that no output needs.
void keep_live(Model& model) {
  Graph& graph = model.graph;
  Names outputs;
  for (const ValueInfo& output : graph.outputs) outputs.push_back(output.name);
  std::set<std::string> read(outputs.begin(), outputs.end());
  std::vector<Node> live;
  for (const size_t place : Dataflow(model).ancestors(outputs)) {
    live.push_back(graph.nodes[place]);
    live.back().index = std::ssize(live) - 1;
    read.insert(live.back().inputs.begin(), live.back().inputs.end());
    for (std::string& name : captured_names(live.back())) read.insert(std::move(name));
  }
  graph.nodes = std::move(live);
  std::erase_if(graph.initializers,
                [&](const Initializer& weight) { return !read.contains(weight.name); });
}

}  // namespace

Splicer::Splicer(const Case& original, const Subject& quantised, const ModelNames& names,
                 Runtime& runtime) {
  Model a = without_functions(original.subject->model());
  Model b = without_functions(quantised.model());
  interface_ = diff::pair_interfaces(a.graph, b.graph, names.original, names.quantised);
  raise_opset(a, std::min(default_opset(b), kBfloat16Opset));
  if (default_opset(a) != default_opset(b)) {
    throw InputError(
        fmt::format("{} has opset {} and {} has {}, so their nodes cannot be mixed", names.original,
                    default_opset(a), names.quantised, default_opset(b)),
        "convert the first to the opset of the second");
  }
  // The comparison pairs the interfaces by their names, so they are changed only after it.
  Case first{original.subject->changed_to(std::move(a)), {original.samples.front()}};
  first.judging.seed = original.judging.seed;
  diff::Comparison comparison = diff::compare(
      first, *quantised.changed_to(b), {names.original, names.quantised, 1, 0, true}, runtime);
  if (is_finding(comparison.verdict)) {
    warn("{} differs from {} by more than its quantisation: ulpine compare shows where",
         names.quantised, names.original);
  }
  a_ = first.subject;
  flow_of_a_.emplace(a_->model());
  const std::string suffix = free_suffix(a_->graph());
  add_suffix(b.graph, suffix);
  b.overridable.clear();
  b_ = quantised.changed_to(std::move(b));
  for (diff::LayerLoss& layer : comparison.layers) layer.b += suffix;
  for (diff::OutputLoss& output : comparison.outputs) {
    if (!output.problem.empty() || !output.loss) {
      refuse("{} does not give \"{}\" as {} does{}{}", names.quantised, output.name, names.original,
             output.problem.empty() ? "" : ": ", output.problem);
    }
    output.b += suffix;
  }
  find_joints(comparison, runtime_fallback(runtime.pool()));
}

void Splicer::find_joints(const diff::Comparison& comparison, const Fallback& fallback) {
  const diff::Side a(*a_, fallback);
  const diff::Side b(*b_, fallback);
  std::set<std::string> joined;  // A's names
  for (const diff::OutputLoss& output : comparison.outputs) {
    if (b.maker(output.b) == nullptr || a.maker(output.name) == nullptr) continue;
    const Joint joint{output.name, {dtype_in(b.graph(), output.b)}};
    if (joints_.emplace(output.b, joint).second) joined.insert(output.name);
  }
  const auto in_b = [&](const std::string& name) { return joints_.contains(name); };
  const auto in_a = [&](const std::string& name) { return joined.contains(name); };
  for (const diff::LayerLoss& layer : comparison.layers) {
    // A value that is only quantised belongs to the segments that read it.
    if (!layer.storage.in_same_shape || in_b(layer.b) || in_a(layer.a) ||
        a.maker(layer.a) == nullptr || !is_a_layer(b, segment_behind(b, layer.b, in_b)) ||
        (layer.storage.scale != 0 && dtype_in(a.graph(), layer.a) != DType::f32)) {
      continue;
    }
    add_grid(layer.b, joints_[layer.b] = {layer.a, layer.storage});
    joined.insert(layer.a);
  }
  for (auto& [name, joint] : joints_) {
    const NodeSet of_a = segment_behind(a, joint.a, in_a);
    if (narrowest_bits(b, segment_behind(b, name, in_b)) >= narrowest_bits(a, of_a)) continue;
    const diff::NamedNode main = *place_of(a, joint.a, of_a).main;
    joint.node = *std::ranges::find_if(of_a, [&](size_t place) {
      return a.node(place).index == main.index && a.node(place).label() == main.label;
    });
    choices_.insert(*joint.node);
  }
}

void Splicer::add_grid(const std::string& b, const Joint& joint) {
  const diff::Storage& storage = joint.storage;
  if (storage.scale == 0) return;
  grids_.push_back({b + "/scale", Tensor::from_doubles(DType::f32, {}, {&storage.scale, 1})});
  grids_.push_back({b + "/zero", Tensor::from_doubles(storage.dtype, {}, {&storage.zero, 1})});
}

Node Splicer::bridge(const std::string& b, const Joint& joint, bool to_b) const {
  if (joint.storage.scale != 0) {
    return {.op = to_b ? "QuantizeLinear" : "DequantizeLinear",
            .inputs = {to_b ? joint.a : b, b + "/scale", b + "/zero"},
            .outputs = {to_b ? b : joint.a}};
  }
  const DType known = dtype_in(a_->graph(), joint.a);
  const DType own = joint.storage.dtype;
  const DType wide = known == DType::undefined ? own : known;
  return to_b ? conversion(joint.a, wide, b, own) : conversion(b, own, joint.a, wide);
}

// All of B, and at each joint a bridge from the model that gives it to the other.
Model Splicer::mixed(const std::vector<bool>& kept) {
  const Graph& a = a_->graph();
  const Graph& b = b_->graph();
  Model result{{.name = a.name, .inputs = a.inputs, .outputs = a.outputs},
               b_->model().opsets,
               std::max(a_->model().ir_version, b_->model().ir_version)};
  result.opsets.insert(a_->model().opsets.begin(), a_->model().opsets.end());
  Graph& graph = result.graph;
  for (const auto* weights : {&a.initializers, &b.initializers, &std::as_const(grids_)})
    graph.initializers.insert(graph.initializers.end(), weights->begin(), weights->end());
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    const auto& [name, type] = a.inputs[interface_.inputs[i]];
    graph.nodes.push_back(conversion(name, type.dtype, b.inputs[i].name, b.inputs[i].type.dtype));
  }

  std::set<std::string> present;  // A's names
  const auto is_present = [&](const std::string& name) { return present.contains(name); };
  const auto add_from_a = [&](const std::string& value) {
    for (const size_t place : flow_of_a_->ancestors(Names{value}, is_present)) {
      Node& node = graph.nodes.emplace_back(a.nodes[place]);
      for (std::string& name : node.outputs) {
        if (!name.empty() && !present.insert(name).second)
          name += fmt::format("/unused{}", graph.nodes.size());
      }
    }
  };
  for (const Node& node : b.nodes) {
    const size_t at = graph.nodes.size();
    graph.nodes.push_back(node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const auto found = joints_.find(node.outputs[i]);
      if (found == joints_.end()) continue;
      const auto& [name, joint] = *found;
      const bool from_a = joint.node && kept[*joint.node];
      if (from_a) {
        graph.nodes[at].outputs[i] += "/unused";
        add_from_a(joint.a);
      }
      if (from_a || present.insert(joint.a).second)
        graph.nodes.push_back(bridge(name, joint, from_a));
    }
  }
  for (const ValueInfo& output : a.outputs) add_from_a(output.name);
  keep_live(result);
  return result;
}

NodeLoss Splicer::loss_of(size_t place, std::span<const Trace* const> wide, const Trace* alone) {
  const Node& node = a_->graph().nodes[place];
  NodeLoss loss{node.label(), node.op, node.index};
  for (const auto& [b, joint] : joints_) {
    const auto exact = wide.front()->values.find(joint.a);
    if (joint.node != place || exact == wide.front()->values.end()) continue;
    loss.largest = std::max(loss.largest, diff::loss_of(exact->second, exact->second).largest);
    if (alone == nullptr) continue;
    // It has A's name only if a node that is kept reads it.
    const auto own = alone->values.find(alone->values.contains(joint.a) ? joint.a : b);
    if (own == alone->values.end()) continue;
    loss.own_error =
        std::max(loss.own_error, distance({&own->second, 1}, {&exact->second, 1}, true).typical);
  }
  return loss;
}

}  // namespace ulpine::precision
