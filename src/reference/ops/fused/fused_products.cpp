// ONNX Runtime's forms of Gelu, and its products and convolutions with what follows them.

#include <algorithm>

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

Value fast_gelu(Call& call, const Value& x) {
  return run_as(call, "Gelu", {x}, {{"approximate", std::string("tanh")}});
}

Value split_gelu(Call& call) {
  const Value x = plus_operand(call, shaped_operand(call, 0, {-1, -1, -1}), 1);
  const int64_t half = x.shape()[2] / 2;
  if (2 * half != x.shape()[2]) refuse("the last axis of {} has no halves", describe(x.shape()));
  return multiply(call.context, slice(x, 2, 0, half),
                  run_as(call, "Gelu", {slice(x, 2, half, half)}));
}

// `parameters` are the attributes of the operator that the node names.
Value activated(Call& call, const Value& x, const NodeAttributes& parameters) {
  const std::string op = call.string_attribute("activation", "");
  if (op.empty()) return x;
  const auto known = {"Clip", "Elu",     "HardSigmoid", "HardSwish", "LeakyRelu",       "Relu",
                      "Selu", "Sigmoid", "Softplus",    "Softsign",  "ThresholdedRelu", "Tanh"};
  if (std::ranges::count(known, op) == 0) lack("the activation " + op);
  return run_as(call, op, {x}, parameters);
}

Value fused_gemm(Call& call) {
  NodeAttributes parameters;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (const auto* value = call.node.find<float>(std::string("activation_") + name))
      parameters[name] = *value;
  }
  const Values operands{call[0], call[1], optional_operand(call, 2)};
  return activated(call, run_as(call, "Gemm", operands, call.node.attributes), parameters);
}

Value fused_convolution(Call& call) {
  const bool clips = call.string_attribute("activation", "") == "Clip";
  NodeAttributes parameters;
  if (const auto* values = call.node.find<std::vector<float>>("activation_params")) {
    if (!values->empty()) parameters[clips ? "min" : "alpha"] = (*values)[0];
    if (values->size() > 1) parameters[clips ? "max" : "beta"] = (*values)[1];
  }
  const Values operands{call[0], call[1], optional_operand(call, 2)};
  const Value sums = run_as(call, "Conv", operands, call.node.attributes);
  return activated(call, plus_operand(call, sums, 3), parameters);
}

Value turned_factor(const Call& call, size_t index, const std::string& letter) {
  const Value& x = call[index];
  if (x.rank() < 2) return x;
  Shape order = axis_range(0, x.rank());
  if (call.flag("transBatch" + letter))
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (call.flag("trans" + letter)) std::swap(order.back(), order.end()[-2]);
  return transpose(x, order);
}

Value fused_matmul(Call& call) {
  Context& context = call.context;
  const Value y = matmul(context, turned_factor(call, 0, "A"), turned_factor(call, 1, "B"));
  const double alpha = call.float_attribute("alpha", 1);
  return alpha == 1 ? y : multiply(context, y, rounded_constant(context, y.dtype, alpha));
}

Value with_axis_moved(const Value& x, bool to_front) {
  if (x.rank() < 2) refuse("{} has no channels", describe(x.shape()));
  Shape order = axis_range(0, x.rank());
  std::rotate(order.begin() + 1, to_front ? order.end() - 1 : order.begin() + 2, order.end());
  return transpose(x, order);
}

}  // namespace

Value plus_operand(Call& call, const Value& x, size_t index) {
  if (!call.has(index)) return x;
  broadcast_strides(call[index].shape(), x.shape());
  return add(call.context, x, call[index]);
}

Value channels_first(const Value& x) { return with_axis_moved(x, true); }
Value channels_last(const Value& x) { return with_axis_moved(x, false); }

void add_fused_product_kernels(KernelTable& table) {
  for (const char* op : {"Gelu", "BiasGelu"}) {
    table.add(microsoft(op),
              [](Call& call) { return run_as(call, "Gelu", {plus_operand(call, call[0], 1)}); });
  }
  table.add(microsoft("FastGelu"),
            [](Call& call) { return fast_gelu(call, plus_operand(call, call[0], 1)); });
  table.add(microsoft("QuickGelu"), [](Call& call) {
    return apply_function(call.context, "Swish", call[0], call.float_attribute("alpha", 1.702F));
  });
  table.add(microsoft("BiasSplitGelu"), split_gelu);
  table.add(microsoft("BiasAdd"),
            [](Call& call) { return plus_operand(call, plus_operand(call, call[0], 1), 2); });
  table.add(microsoft("GemmFastGelu"), [](Call& call) {
    return fast_gelu(call, plus_operand(call, matmul(call.context, call[0], call[1]), 2));
  });
  table.add(microsoft("FusedMatMul"), fused_matmul);
  table.add(microsoft("TransposeMatMul"), fused_matmul);
  table.add(microsoft("FusedGemm"), fused_gemm);
  table.add(microsoft("FusedConv"), fused_convolution);
  table.add(microsoft("NhwcConv"), [](Call& call) {
    const Values operands{channels_first(call[0]), channels_first(call[1]),
                          optional_operand(call, 2)};
    return channels_last(run_as(call, "Conv", operands, call.node.attributes));
  });
  table.add(microsoft("NhwcMaxPool"), [](Call& call) {
    return channels_last(run_as(call, "MaxPool", {channels_first(call[0])}, call.node.attributes));
  });
}

}  // namespace ulpine
