#include "tools/precision/truth/arbiter.h"

#include "base/error.h"
#include "frontends/onnx/schemas/fold.h"
#include "frontends/onnx/schemas/functions.h"
#include "frontends/onnx/schemas/own_operators.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/types.h"
#include "tools/precision/truth/formulas.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kMostWorkAtOnce = 1 << 18;
constexpr int kDeepestChain = 200;

[[noreturn]] void cannot_compute() { throw Unsupported("MPFR cannot compute this"); }

// A central difference, with a step far below the least float32, so that it crosses no kink.
std::optional<Big> gradient_formula(const Site& site, int64_t index) {
  constexpr double kStep = 0x1p-180;
  if (site.shapes.size() > 2) cannot_compute();
  const Node node = forward_node(*site.node);
  Big shift;
  const Site forward{&node, kGradientOpset, {site.shape}, site.shape, [&](size_t, int64_t at) {
                       return at == index ? site.read(0, at) + shift : site.read(0, at);
                     }};
  const bool pointwise = pointwise_formula(forward, index).has_value();
  std::vector<int64_t> reached = {index};
  if (!pointwise) reached = places_along(site.shape, index, {site.attribute<int64_t>("axis", -1)});
  const auto value = [&](int64_t at, double by) {
    shift = by;
    const auto result = pointwise ? pointwise_formula(forward, at) : summing_formula(forward, at);
    if (!result) cannot_compute();
    return *result;
  };
  Big sum;
  for (const int64_t at : reached)
    sum = sum + site.read(1, at) * (value(at, kStep) - value(at, -kStep));
  return sum / (2 * kStep);
}

}  // namespace

Arbiter::Arbiter(const Model& model) : model_(model), types_(infer_types(model, {})) {
  for (const auto& [name, value] : model.graph.initializers) tensors_[name] = value;
  for (const Node& node : model.graph.nodes) {
    if (node.outputs.empty() || is_local_function(node, model.functions.get())) continue;
    if (const Tensor value = constant_value(node)) tensors_[node.outputs.front()] = value;
    if (node.domain.empty() || node.domain == kOwnDomain) producers_[node.outputs.front()] = &node;
  }
}

std::optional<double> Arbiter::exact(std::span<const Data> inputs, size_t output, int64_t index) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor) tensors_[model_.graph.inputs[i].name] = inputs[i].tensor;
  }
  known_.clear();
  depth_ = 0;
  work_limit_ = ++work_ + kMostWorkAtOnce;
  try {
    const double value = element(model_.graph.outputs[output].name, index).to_double();
    if (!std::isnan(value)) return value;
  } catch (const Unsupported&) {
    work_ += 16;
  }
  return std::nullopt;
}

Shape Arbiter::shape_of(const std::string& name) const {
  if (name.empty()) return {};
  const auto type = types_.find(name);
  const std::optional<Shape> shape =
      type != types_.end() ? static_shape(type->second) : std::nullopt;
  if (!shape) cannot_compute();
  return *shape;
}

Big Arbiter::element(const std::string& name, int64_t index) {
  if (++work_ > work_limit_) cannot_compute();
  if (const auto given = tensors_.find(name); given != tensors_.end()) {
    if (index >= given->second.size()) cannot_compute();
    return given->second.double_at(index);
  }
  const auto producer = producers_.find(name);
  const auto type = types_.find(name);
  // Integers and 8-bit floats are rounded on purpose.
  if (producer == producers_.end() || type == types_.end() || !is_float(type->second.dtype) ||
      size_of(type->second.dtype) < 2) {
    cannot_compute();
  }
  const std::pair key(producer->second, index);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (++depth_ > kDeepestChain) cannot_compute();
  const Big value = computed(*producer->second, index);
  --depth_;
  return known_[key] = value;
}

Big Arbiter::computed(const Node& node, int64_t index) {
  const auto opset = model_.opsets.find("");
  Site site{&node,
            opset != model_.opsets.end() ? opset->second : kGradientOpset,
            {},
            shape_of(node.outputs.front()),
            [&](size_t operand, int64_t at) { return element(node.inputs[operand], at); }};
  for (const std::string& input : node.inputs) site.shapes.push_back(shape_of(input));
  std::optional<Big> value =
      is_gradient(node) ? gradient_formula(site, index) : summing_formula(site, index);
  if (!value) value = pointwise_formula(site, index);
  if (!value) cannot_compute();
  return *value;
}

}  // namespace ulpine::precision
