#include "tools/generate/draft.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine::generation {
namespace {

// Floats that become integers keep their signs and stay away from 0, as divisors must.
Tensor converted(const Tensor& tensor, DType to) {
  const DType from = tensor.dtype();
  if (is_float(to)) return convert(tensor, to);
  const Bounds limits = limits_of(to);
  const bool shifts = has(kBytes, from) && has(kBytes, to);
  std::vector<double> values = tensor.to_doubles();
  for (double& value : values) {
    if (is_float(from)) value = value < 0 ? std::floor(value) : std::ceil(value);
    if (shifts) value += limits.low - limits_of(from).low;
    value = std::clamp(limits.low == 0 ? std::abs(value) : value, limits.low, limits.high);
  }
  return Tensor::from_doubles(to, tensor.shape(), values);
}

}  // namespace

const Type* Draft::tensor_type(const std::string& name) const {
  const auto found = model.graph.types.find(name);
  if (found == model.graph.types.end()) return nullptr;
  const Type& type = found->second;
  return type.shape && !type.sequence && !type.optional ? &type : nullptr;
}

std::optional<Sketch> Draft::sketch_of(const std::string& name) const {
  const Type* type = tensor_type(name);
  if (type == nullptr) return {};
  Sketch sketch{.name = name, .dtype = type->dtype, .role = Sketch::Role::foreign};
  for (const Dim& dim : *type->shape) {
    if (dim.size < 0 && dim.name != "N" && dim.name != "M") return {};
    sketch.shape.push_back(dim.size >= 0 ? dim.size : dim.name == "N" ? kBatch : kLength);
  }
  // A guess: the reference later rejects what does not stay finite.
  sketch.bounds = overlap(limits_of(type->dtype), around_zero(is_float(type->dtype) ? 4 : 100));
  return sketch;
}

std::vector<Shape> Draft::dynamic_sizes() const {
  std::vector<Shape> sizes(input_sets.size(), Shape{1, 1});
  for (size_t input = 0; input < model.graph.inputs.size(); ++input) {
    const Type* type = tensor_type(model.graph.inputs[input].name);
    for (size_t axis = 0; type != nullptr && axis < type->shape->size(); ++axis) {
      const std::string& name = (*type->shape)[axis].name;
      for (size_t set = 0; (name == "N" || name == "M") && set < sizes.size(); ++set) {
        sizes[set][name == "N" ? 0 : 1] = input_sets[set][input].tensor.shape()[axis];
      }
    }
  }
  return sizes;
}

Initializer* Draft::weight(const std::string& name) {
  const auto found = std::ranges::find(graph().initializers, name, &Initializer::name);
  return found == graph().initializers.end() ? nullptr : &*found;
}

int64_t Draft::input_place(const std::string& name) const {
  const auto& inputs = model.graph.inputs;
  const auto found = std::ranges::find(inputs, name, &ValueInfo::name);
  return found == inputs.end() ? -1 : found - inputs.begin();
}

bool Draft::is_output(const std::string& name) const {
  return std::ranges::count(model.graph.outputs, name, &ValueInfo::name) != 0;
}

std::string Draft::fresh_name() {
  while (true) {
    std::string name = "t" + std::to_string(names_made++) + "_";
    const auto next = graph().types.lower_bound(name);
    if (next == graph().types.end() || !next->first.starts_with(name)) return name;
  }
}

std::string Draft::add_weight(Tensor value) {
  return graph().initializers.emplace_back(fresh_name() + "w", std::move(value)).name;
}

std::string Draft::add_node(std::string op, std::vector<std::string> inputs,
                            decltype(Node::attributes) attributes) {
  graph().nodes.push_back({.op = std::move(op),
                           .inputs = std::move(inputs),
                           .outputs = {fresh_name() + "v"},
                           .attributes = std::move(attributes)});
  return graph().nodes.back().outputs.front();
}

std::string Draft::detach_output(size_t node) {
  std::string name = fresh_name() + "v";
  const std::string old = std::exchange(graph().nodes[node].outputs.front(), name);
  if (const Type* type = tensor_type(old)) graph().types[name] = *type;
  return name;
}

void Draft::rewrite(const std::string& name, std::vector<Dim> dims,
                    const std::function<Tensor(const Tensor&)>& replacement) {
  if (Initializer* found = weight(name)) {
    found->value = replacement(found->value);
    return;
  }
  const int64_t place = input_place(name);
  for (std::vector<Data>& set : input_sets) set[place] = replacement(set[place].tensor);
  graph().inputs[place].type = {input_sets.front()[place].tensor.dtype(), std::move(dims)};
}

void Draft::resize(const std::string& name, const std::vector<Dim>& dims, Dice& dice) {
  const std::vector<Dim>& old_dims = *tensor_type(name)->shape;
  rewrite(name, dims, [&](const Tensor& old) {
    Shape shape;
    for (const Dim& dim : dims) {
      const auto same = std::ranges::find_if(
          old_dims, [&](const Dim& other) { return other.size < 0 && other.name == dim.name; });
      shape.push_back(dim.size >= 0 ? dim.size : old.shape()[same - old_dims.begin()]);
    }
    if (element_count(shape) == old.size()) return old.reshaped(shape);
    if (old.size() == 0) return draw_tensor(dice, old.dtype(), shape, {1, 3});
    std::vector<double> values(element_count(shape));
    // Halving and doubling keep a value in the domain of most functions.
    const bool varied =
        is_float(old.dtype()) && std::ssize(values) > old.size() && dice.chance(0.8);
    for (double& value : values) {
      value = old.double_at(dice.below(old.size()));
      if (varied) value *= dice.between(4, 16) / 8.0;
    }
    return Tensor::from_doubles(old.dtype(), shape, values);
  });
}

bool is_data_operand(const Node& node, size_t operand) {
  if (node.inputs[operand].empty() || has_subgraph(node)) return false;
  if (operand == 0) return !facts_of(node).operands.shapes.contains(0);
  return facts_of(node).has(kAllData);
}

void retype(Draft& draft, DType from, DType to) {
  const auto convert_one = [&](const Tensor& tensor) { return converted(tensor, to); };
  for (auto& [name, value] : draft.graph().initializers) {
    if (value.dtype() == from) value = convert_one(value);
  }
  for (const auto& [name, type] : draft.graph().inputs) {
    if (type.dtype == from && draft.tensor_type(name) != nullptr) {
      draft.rewrite(name, *type.shape, convert_one);
    }
  }
  for (Node& node : draft.graph().nodes) {
    const int64_t* target = node.find<int64_t>("to");
    if (target != nullptr && *target == static_cast<int64_t>(from)) {
      node.attributes["to"] = static_cast<int64_t>(to);
    }
    const Tensor* value = node.find<Tensor>("value");
    if (value != nullptr && value->dtype() == from) node.attributes["value"] = convert_one(*value);
  }
}

bool raise_opset(Draft& draft, int64_t opset) {
  if (draft.opset() < kFirstOpset || draft.model.functions) return false;
  for (Node& node : draft.graph().nodes) {
    if (has_subgraph(node) || is_op(node, "GridSample")) return false;
    const Shape* axes = node.find<Shape>("axes");
    const OpFacts& facts = facts_of(node);
    if (axes == nullptr || facts.kind != OpKind::reduction || opset < facts.operands.axes_since)
      continue;
    node.inputs.push_back(
        draft.add_weight(Tensor::from_integers(DType::i64, {std::ssize(*axes)}, *axes)));
    node.attributes.erase("axes");
  }
  set_opset(draft.model, opset);
  return true;
}

}  // namespace ulpine::generation
