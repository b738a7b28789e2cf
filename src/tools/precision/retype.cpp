#include "tools/precision/retype.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "base/error.h"
#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "tools/precision/float_grid.h"
#include "tools/precision/opset.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kFloat8Opset = 19;

void retype_graph(Graph& graph, DType from, DType to) {
  std::unordered_set<std::string> scales;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (facts_of(node).operands.coordinates.contains(i)) scales.insert(node.inputs[i]);
    }
  }
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (auto& [name, type] : *ports) {
      if (type.dtype == from && !scales.contains(name)) type.dtype = to;
    }
  }
  for (auto& [name, value] : graph.initializers) {
    if (value.dtype() == from && !scales.contains(name)) value = convert(value, to);
  }
  graph.types.clear();
  for (Node& node : graph.nodes) {
    if (!is_op(node, "Constant") || !scales.contains(node.outputs.front()))
      retype_attributes(node, from, to);
    // ONNX has it in float32 only.
    if (is_op(node, "Celu") && to != DType::f64) node.domain = kOwnDomain;
    if (facts_of(node).has(kStashes) && to == DType::f64)
      node.attributes["stash_type"] = static_cast<int64_t>(to);
    edit_subgraphs(node, [&](Graph& inner) { retype_graph(inner, from, to); });
  }
}

// No operator computes in 8 bits. They are only what is read and what is written.
void put_between_casts(Graph& graph, DType from, DType to) {
  std::map<std::string, std::string> inner;
  const auto cast = [](const std::string& input, const std::string& output, DType dtype) {
    return Node{.op = "Cast",
                .inputs = {input},
                .outputs = {output},
                .attributes = {{"to", static_cast<int64_t>(dtype)}}};
  };
  std::vector<Node> before, after;
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (auto& [name, type] : *ports) {
      if (type.dtype != from) continue;
      type.dtype = to;
      const auto [wide, is_new] = inner.emplace(name, fmt::format("{} as {}", name, name_of(from)));
      if (is_new && ports == &graph.inputs) before.push_back(cast(name, wide->second, from));
      if (is_new && ports == &graph.outputs) after.push_back(cast(wide->second, name, to));
    }
  }
  for (Node& node : graph.nodes) {
    if (has_subgraph(node)) throw Unsupported("8 bits for a model with subgraphs");
    for (auto* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) name = inner.contains(name) ? inner.at(name) : name;
    }
  }
  graph.nodes.insert(graph.nodes.begin(), before.begin(), before.end());
  graph.nodes.insert(graph.nodes.end(), after.begin(), after.end());
  for (int64_t index = 0; Node& node : graph.nodes) node.index = index++;
}

// Within a model, rounding to 8 bits is part of its meaning. At its ends, it is what is measured.
void widen_8_bit_ports(Graph& graph) {
  std::unordered_set<std::string> results;
  for (auto& [name, type] : graph.inputs) {
    if (is_measured_f8(type.dtype)) type.dtype = DType::f64;
  }
  for (const auto& [name, type] : graph.outputs) {
    if (is_measured_f8(type.dtype)) results.insert(name);
  }
  for (Node& node : std::views::reverse(graph.nodes)) {
    if (node.outputs.empty() || !results.contains(node.outputs.front())) continue;
    if (is_op(node, "Cast")) {
      node.attributes = {{"to", static_cast<int64_t>(DType::f64)}};
    } else if (is_op(node, "Identity") || is_op(node, "Reshape") || is_op(node, "Transpose")) {
      results.insert(node.inputs.front());
    }
  }
}

}  // namespace

void retype_attributes(Node& node, DType from, DType to) {
  if (const Tensor value = constant_value(node); value && value.dtype() == from) {
    node.attributes = {{"value", convert(value, to)}};
  } else if (is_op(node, "ConstantOfShape")) {
    node.attributes.try_emplace("value", Tensor::zeros(DType::f32, {1}));
    auto& fill = std::get<Tensor>(node.attributes["value"]);
    if (fill.dtype() == from) fill = convert(fill, to);
  }
  for (const char* name : {"to", "dtype"}) {
    const auto* code = node.find<int64_t>(name);
    if (code != nullptr && dtype_from_onnx(*code) == from)
      node.attributes[name] = static_cast<int64_t>(to);
  }
}

void revalidate(Model& model) {
  model.overridable.clear();
  model.graph.types.clear();
  const std::vector<ValueInfo> declared = model.graph.outputs;
  for (ValueInfo& output : model.graph.outputs) output.type = {};
  validate_model(model);
  for (size_t i = 0; i < declared.size(); ++i) {
    Type& type = model.graph.outputs[i].type;
    if (type.dtype == DType::undefined) type.dtype = declared[i].type.dtype;
  }
}

Model retyped(Model model, DType from, DType to) {
  if (from == to) return model;
  if (to == DType::bf16) raise_opset(model, kBfloat16Opset);
  if (is_measured_f8(to)) {
    raise_opset(model, kFloat8Opset);
    put_between_casts(model.graph, from, to);
  } else {
    retype_graph(model.graph, from, to);
  }
  if (std::ranges::count(model.graph.nodes, kOwnDomain, &Node::domain) != 0)
    model.opsets.emplace(kOwnDomain, 1);
  try {
    revalidate(model);
  } catch (const InputError& error) {
    throw Unsupported(fmt::format("ONNX does not define it in {}: {}", name_of(to), error.what()));
  }
  return model;
}

Model widened(Model model) {
  widen_8_bit_ports(model.graph);
  for (const DType from : {DType::f16, DType::bf16, DType::f32})
    retype_graph(model.graph, from, DType::f64);
  return model;
}

}  // namespace ulpine::precision
