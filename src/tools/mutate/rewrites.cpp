// Mutations that take an operator apart, or put several together. The result is always that of
// the last node added. None makes inexact what the oracle holds to be exact, as a step further on
// could then flip a guard.
#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "ir/types.h"
#include "tensor/float_format.h"
#include "tools/mutate/kind.h"
#include "tools/mutate/seed_values.h"

namespace ulpine::mutate {
namespace {

// The node to replace.
struct Target {
  const Site& site;
  const Node& node = site.node();
  Type type = site.piece.type(node.inputs[0]);  // of the first operand
  DType dtype = type.dtype;
  int64_t rank = type.shape ? std::ssize(*type.shape) : -1;

  bool has(size_t operand) const { return operand < node.inputs.size() && !in(operand).empty(); }
  const Name& in(size_t operand) const { return node.inputs[operand]; }
  Type type_of(const Name& name) const { return site.piece.type(name); }
  const Node* producer(size_t operand, std::string_view op) const {
    return site.piece.producer(site.place, operand, op);
  }

  template <typename T>
  T attribute(std::string_view key, const T& absent) const {
    const T* value = node.find<T>(key);
    return value != nullptr ? *value : absent;
  }

  // From the one that the attribute "axis" names to the last. Empty if the rank is unknown.
  Shape axes_from(int64_t absent) const {
    int64_t axis = attribute("axis", absent);
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank) return {};
    Shape axes(rank - axis);
    std::iota(axes.begin(), axes.end(), axis);
    return axes;
  }

  bool is_scalar(size_t operand, double value) const {
    const Tensor constant = site.piece.constant(in(operand));
    return constant && constant.rank() == 0 && constant.double_at(0) == value;
  }
};

using Rewrite = Name(const Target&, Patch&);

template <Rewrite* rewrite>
Name on_floats(const Site& site, const Mutation&, Patch& patch) {
  const Target target{site};
  const bool suits = is_common(target.dtype, patch.opset()) && is_float(target.dtype);
  return suits && target.node.outputs.size() == 1 ? rewrite(target, patch) : Name();
}

// [C,1,...], which broadcasts over a tensor of that rank.
Shape along_channels(int64_t channels, int64_t rank) {
  Shape shape(rank - 1, 1);
  shape.at(0) = channels;
  return shape;
}

Name per_channel(Patch& patch, const Name& x, int64_t rank) {
  return patch.reshape(x, along_channels(-1, rank));
}

Name gemm_to_matmul(const Target& t, Patch& patch) {
  const auto operand = [&](size_t i, std::string_view flag) {
    return t.attribute(flag, int64_t{0}) != 0 ? patch.transpose(t.in(i), {1, 0}) : t.in(i);
  };
  const auto scaled = [&](const Name& x, std::string_view key) {
    const float factor = t.attribute(key, 1.0F);
    return factor == 1 ? x : patch.add("Mul", {x, patch.scalar(t.dtype, factor)});
  };
  for (const std::string_view key : {"alpha", "beta"}) {
    if (round_to(t.attribute(key, 1.0F), t.dtype) != t.attribute(key, 1.0F)) return {};
  }
  const Name y = scaled(patch.add("MatMul", {operand(0, "transA"), operand(1, "transB")}), "alpha");
  return t.has(2) ? patch.add("Add", {y, scaled(t.in(2), "beta")}) : y;
}

Name matmul_to_gemm(const Target& t, Patch& patch) {
  const Node* product = t.producer(0, "MatMul");
  if (product == nullptr || t.rank != 2) return {};
  const auto is_matrix = [&](const Name& name) {
    const Type type = t.type_of(name);
    return type.shape && type.shape->size() == 2;
  };
  const std::optional<Shape> bias = static_shape(t.type_of(t.in(1)));
  if (!std::ranges::all_of(product->inputs, is_matrix) ||
      bias != Shape{t.type.shape->back().size}) {
    return {};
  }
  return patch.add("Gemm", {product->inputs[0], product->inputs[1], t.in(1)});
}

Name bias_to_add(const Target& t, Patch& patch) {
  if (!t.has(2) || t.rank < 3) return {};
  return patch.add("Add", {patch.add("Conv", {t.in(0), t.in(1)}, t.node.attributes),
                           per_channel(patch, t.in(2), t.rank)});
}

Name add_to_bias(const Target& t, Patch& patch) {
  const Node* conv = t.producer(0, "Conv");
  if (conv == nullptr || t.rank < 3 || (conv->inputs.size() > 2 && !conv->inputs[2].empty())) {
    return {};
  }
  const Shape wanted = along_channels((*t.type.shape)[1].size, t.rank);
  if (static_shape(t.type_of(t.in(1))) != wanted) return {};
  return patch.add("Conv", {conv->inputs[0], conv->inputs[1], patch.reshape(t.in(1), {-1})},
                   conv->attributes);
}

Name pads_to_pad(const Target& t, Patch& patch) {
  const auto own = t.attribute("pads", Shape());
  if (std::ranges::none_of(own, [](int64_t pad) { return pad > 0; }) ||
      t.attribute("auto_pad", std::string("NOTSET")) != "NOTSET") {
    return {};
  }
  Shape pads = own;
  pads.insert(pads.begin() + std::ssize(own) / 2, 2, 0);
  pads.insert(pads.begin(), 2, 0);
  std::vector<Name> inputs = t.node.inputs;
  inputs[0] = patch.opset() >= 11 ? patch.add("Pad", {t.in(0), patch.integers(pads)})
                                  : patch.add("Pad", {t.in(0)}, {{"pads", pads}});
  Patch::Attributes attributes = t.node.attributes;
  attributes.erase("pads");
  return patch.add("Conv", inputs, attributes);
}

Name batch_norm_to_steps(const Target& t, Patch& patch) {
  const auto same_type = [&](const Name& name) { return t.type_of(name).dtype == t.dtype; };
  // In 16 bits, epsilon itself would be rounded.
  if (t.rank < 2 || info(t.dtype).bits < 32 || !std::ranges::all_of(t.node.inputs, same_type) ||
      t.attribute("spatial", int64_t{1}) != 1 || t.attribute("training_mode", int64_t{0}) != 0) {
    return {};
  }
  const Name epsilon = patch.scalar(t.dtype, t.attribute("epsilon", 1e-5F));
  const Name deviation = patch.add("Sqrt", {patch.add("Add", {t.in(4), epsilon})});
  const Name scale = per_channel(patch, patch.add("Div", {t.in(1), deviation}), t.rank);
  const Name centred = patch.add("Sub", {t.in(0), per_channel(patch, t.in(3), t.rank)});
  return patch.add("Add",
                   {patch.add("Mul", {centred, scale}), per_channel(patch, t.in(2), t.rank)});
}

Name layer_norm_to_steps(const Target& t, Patch& patch) {
  const Shape axes = t.axes_from(-1);
  if (axes.empty() || t.dtype != DType::f32 || t.attribute("stash_type", int64_t{1}) != 1)
    return {};
  const Name centred = patch.add("Sub", {t.in(0), patch.along("ReduceMean", t.in(0), axes)});
  const Name squares = patch.add("Pow", {centred, patch.scalar(t.dtype, 2)});
  const Name variance = patch.add("Add", {patch.along("ReduceMean", squares, axes),
                                          patch.scalar(t.dtype, t.attribute("epsilon", 1e-5F))});
  const Name normal = patch.add("Div", {centred, patch.add("Sqrt", {variance})});
  const Name y = patch.add("Mul", {normal, t.in(1)});
  return t.has(2) ? patch.add("Add", {y, t.in(2)}) : y;
}

Name softmax_to_steps(const Target& t, Patch& patch) {
  const bool one_axis = patch.opset() >= 13;
  Shape axes = t.axes_from(one_axis ? -1 : 1);
  if (axes.empty()) return {};
  if (one_axis) axes.erase(axes.begin() + 1, axes.end());
  const Name shifted = patch.add("Sub", {t.in(0), patch.along("ReduceMax", t.in(0), axes)});
  const Name powers = patch.add("Exp", {shifted});
  return patch.add("Div", {powers, patch.along("ReduceSum", powers, axes)});
}

Name gelu_to_steps(const Target& t, Patch& patch) {
  if (t.dtype != DType::f32 || t.attribute("approximate", std::string("none")) != "none") return {};
  const Name scaled = patch.add("Div", {t.in(0), patch.scalar(t.dtype, std::numbers::sqrt2)});
  const Name gate = patch.add("Add", {patch.add("Erf", {scaled}), patch.scalar(t.dtype, 1)});
  return patch.add("Mul", {patch.add("Mul", {t.in(0), gate}), patch.scalar(t.dtype, 0.5)});
}

Name pool_to_mean(const Target& t, Patch& patch) {
  const Shape axes = t.axes_from(2);
  return axes.empty() ? Name() : patch.along("ReduceMean", t.in(0), axes);
}

Name relu_to_max(const Target& t, Patch& patch) {
  const bool broadcasts = patch.opset() >= 8;
  return broadcasts ? patch.add("Max", {t.in(0), patch.scalar(t.dtype, 0)}) : Name();
}

Name max_to_relu(const Target& t, Patch& patch) {
  return t.node.inputs.size() == 2 && t.is_scalar(1, 0) ? patch.add("Relu", {t.in(0)}) : Name();
}

Name sub_to_add(const Target& t, Patch& patch) {
  return patch.add("Add", {t.in(0), patch.add("Neg", {t.in(1)})});
}

Name add_to_sub(const Target& t, Patch& patch) {
  const Node* negation = t.producer(1, "Neg");
  return negation != nullptr ? patch.add("Sub", {t.in(0), negation->inputs[0]}) : Name();
}

Name pow_to_mul(const Target& t, Patch& patch) {
  return t.is_scalar(1, 2) ? patch.add("Mul", {t.in(0), t.in(0)}) : Name();
}

template <Rewrite* rewrite>
constexpr Kind exact(std::string_view name, std::string_view op) {
  return {name, Effect::exact_rewrite, on_floats<rewrite>, nullptr, op};
}

template <Rewrite* rewrite>
constexpr Kind rounding(std::string_view name, std::string_view op) {
  return {name, Effect::rounding_rewrite, on_floats<rewrite>, nullptr, op};
}

constexpr std::array kRewriteKinds = {
    rounding<gemm_to_matmul>("gemm_to_matmul", "Gemm"),
    rounding<matmul_to_gemm>("matmul_to_gemm", "Add"),
    rounding<bias_to_add>("bias_to_add", "Conv"),
    rounding<add_to_bias>("add_to_bias", "Add"),
    rounding<pads_to_pad>("pads_to_pad", "Conv"),
    rounding<batch_norm_to_steps>("batch_norm_to_steps", "BatchNormalization"),
    rounding<layer_norm_to_steps>("layer_norm_to_steps", "LayerNormalization"),
    rounding<softmax_to_steps>("softmax_to_steps", "Softmax"),
    rounding<gelu_to_steps>("gelu_to_steps", "Gelu"),
    rounding<pool_to_mean>("pool_to_mean", "GlobalAveragePool"),
    rounding<pow_to_mul>("pow_to_mul", "Pow"),
    exact<relu_to_max>("relu_to_max", "Relu"),
    exact<max_to_relu>("max_to_relu", "Max"),
    exact<sub_to_add>("sub_to_add", "Sub"),
    exact<add_to_sub>("add_to_sub", "Add"),
};

}  // namespace

std::span<const Kind> rewrite_kinds() { return kRewriteKinds; }

}  // namespace ulpine::mutate
