#include "tools/keep_f32/mixer.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/functions.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "ir/operator_table.h"
#include "ir/subgraphs.h"
#include "ir/walk.h"
#include "tools/keep_f32/distance.h"
#include "tools/precision/float_grid.h"
#include "tools/precision/opset.h"
#include "tools/precision/retype.h"

namespace ulpine::precision {
namespace {

bool is_opaque(const Node& node, const Model& model) {
  return (!node.domain.empty() && node.domain != kOwnDomain) || facts_of(node).has(kContainers) ||
         is_local_function(node, model.functions.get()) || has_subgraph(node);
}

double largest_finite(const Tensor& tensor) {
  double largest = 0;
  if (tensor.dtype() != DType::f32) return largest;
  for (const float value : std::span(tensor.data<float>(), tensor.size())) {
    if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
  }
  return largest;
}

}  // namespace

Mixer::Mixer(Model model, DType narrow)
    : model_(std::move(model)),
      narrow_(narrow),
      suffix_(fmt::format("_{}", info(narrow).short_name)) {
  if (narrow == DType::bf16) raise_opset(model_, kBfloat16Opset);
  // From there on, the exponent may have another type than the base.
  const auto is_power = [](const Node& node) { return is_op(node, "Pow"); };
  if (std::ranges::any_of(model_.graph.nodes, is_power)) raise_opset(model_, 12);
  Graph& graph = model_.graph;
  std::erase_if(graph.nodes, [&](const Node& node) {
    const Tensor value = constant_value(node);
    if (value.dtype() == DType::f32) graph.initializers.push_back({node.outputs.front(), value});
    return value.dtype() == DType::f32;
  });
  const auto taken = [&](const auto& value) {
    return graph.types.contains(narrow_name(value.first));
  };
  while (std::ranges::any_of(graph.types, taken)) suffix_ += '_';
  for (const auto& [name, value] : graph.initializers) weights_[name] = value;
  for (const Node& node : graph.nodes) forms_.push_back(narrow_form(node));
}

bool Mixer::is_f32(const std::string& name) const {
  const auto found = model_.graph.types.find(name);
  return found != model_.graph.types.end() && found->second.dtype == DType::f32;
}

Mixer::Form Mixer::narrow_form(const Node& node) const {
  const auto wide = [this](const std::string& name) { return is_f32(name); };
  if (is_kind(node, OpKind::measure) ||
      (std::ranges::none_of(node.inputs, wide) && std::ranges::none_of(node.outputs, wide))) {
    return {};
  }
  if (is_opaque(node, model_)) return {Role::fixed};
  // Some operands, such as the scales of a Resize, are float32 whatever the first is.
  std::array<size_t, 2> choices = {node.inputs.size(), 1};
  // ONNX Runtime cannot load a normalisation, spelt out in nodes, whose exponent is float16.
  if (is_op(node, "Pow") && weights_.contains(node.inputs[1])) std::swap(choices[0], choices[1]);
  for (const size_t narrowed : choices) {
    Model alone{.graph = {.nodes = {node}}, .opsets = model_.opsets};
    Node& form = alone.graph.nodes.front();
    retype_attributes(form, DType::f32, narrow_);
    for (size_t i = 0; i < form.inputs.size(); ++i) {
      std::string& name = form.inputs[i];
      if (name.empty()) continue;
      if (!model_.graph.types.contains(name)) return {Role::fixed};
      Type type{model_.graph.types.find(name)->second.dtype};
      if (i < narrowed && is_f32(name)) {
        name = narrow_name(name);
        type.dtype = narrow_;
      }
      if (std::ranges::count(alone.graph.inputs, name, &ValueInfo::name) == 0)
        alone.graph.inputs.push_back({name, type});
    }
    for (const std::string& name : form.outputs) {
      if (!name.empty()) alone.graph.outputs.push_back({name});
    }
    try {
      revalidate(alone);
    } catch (const InputError&) {
      continue;
    }
    for (const auto& [name, type] : alone.graph.outputs) {
      if (type.dtype == DType::undefined) return {Role::fixed};
      if (type.dtype == narrow_ && is_f32(name))
        std::ranges::replace(form.outputs, name, narrow_name(name));
    }
    if (form.inputs != node.inputs || form.outputs != node.outputs) return {Role::free, form};
  }
  return {Role::fixed};
}

Model Mixer::mixed(const std::vector<bool>& kept) {
  const Graph& whole = model_.graph;
  Model result{{.name = whole.name, .inputs = whole.inputs, .outputs = whole.outputs},
               model_.opsets,
               model_.ir_version,
               model_.functions};
  Graph& graph = result.graph;
  std::set<std::string> present;
  for (const ValueInfo& input : whole.inputs) present.insert(input.name);

  // Makes a value available under `wanted`, which is its own name or its narrow one.
  const auto provide = [&](const std::string& name, const std::string& wanted) {
    if (wanted.empty() || !present.insert(wanted).second) return;
    if (const auto weight = weights_.find(name); weight != weights_.end()) {
      Tensor& value = weights_[wanted];
      if (!value) value = FloatGrid(narrow_).narrowed(convert(weight->second, DType::f64));
      graph.initializers.push_back({wanted, value});
      return;
    }
    const bool widens = wanted == name;
    graph.nodes.push_back(
        {.op = "Cast",
         .inputs = {widens ? narrow_name(name) : name},
         .outputs = {wanted},
         .attributes = {{"to", static_cast<int64_t>(widens ? DType::f32 : narrow_)}}});
  };
  for (size_t place = 0; place < whole.nodes.size(); ++place) {
    const Node& own = whole.nodes[place];
    Node node = role(place) == Role::free && !kept[place] ? forms_[place].node : own;
    if (is_kind(node, OpKind::measure) && !present.contains(own.inputs[0]) &&
        present.contains(narrow_name(own.inputs[0]))) {
      node.inputs[0] = narrow_name(own.inputs[0]);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) provide(own.inputs[i], node.inputs[i]);
    for (const std::string& name : captured_names(node)) provide(name, name);
    present.insert(node.outputs.begin(), node.outputs.end());
    graph.nodes.push_back(std::move(node));
  }
  for (const ValueInfo& output : whole.outputs) provide(output.name, output.name);
  for (int64_t index = 0; Node& node : graph.nodes) node.index = index++;
  return result;
}

double Mixer::largest_in(const std::string& name, std::span<const Trace* const> runs) {
  const auto [entry, is_new] = largest_.try_emplace(name, 0);
  for (size_t i = 0; is_new && !name.empty() && i < runs.size(); ++i)
    entry->second = std::max(entry->second, largest_finite(runs[i]->values.at(name).tensor));
  return entry->second;
}

NodeLoss Mixer::loss_of(size_t place, std::span<const Trace* const> wide, const Trace* alone) {
  const Node& node = model_.graph.nodes[place];
  const FloatGrid grid(narrow_);
  NodeLoss loss{node.label(), node.op, node.index};
  for (const std::string& name : node.outputs)
    loss.largest = std::max(loss.largest, largest_in(name, wide));
  for (const std::string& name : node.inputs) {
    if (weights_.contains(name)) {
      loss.largest = std::max(loss.largest, largest_in(name, wide));
    } else {
      loss.reads_overflow |= std::isinf(grid.round(largest_in(name, wide)));
    }
  }
  loss.overflows = !loss.reads_overflow && std::isinf(grid.round(loss.largest));

  for (const std::string& name : node.outputs) {
    if (alone == nullptr || name.empty()) continue;
    const std::string narrow = narrow_name(name);
    const Data& own = alone->values.at(alone->values.contains(narrow) ? narrow : name);
    const Data& exact = wide.front()->values.at(name);
    loss.own_error = std::max(loss.own_error, distance({&own, 1}, {&exact, 1}, true).typical);
  }
  return loss;
}

}  // namespace ulpine::precision
