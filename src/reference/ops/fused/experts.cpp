// Products in which each row picks its own weights: GroupedMatMul, and mixtures of experts.

#include <map>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/movement/slicing.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/reductions.h"
#include "reference/ops/sums/softmax.h"

namespace ulpine {
namespace {

// What one expert makes of some rows.
using Expert = std::function<Value(int64_t expert, const Value& rows)>;

// x is [tokens, width], and `chosen` [tokens, picks]. Gives [tokens, picks, results].
Value route(const Value& x, const Tensor& chosen, int64_t results, const Expert& apply) {
  const int64_t picks = chosen.shape()[1];
  if (chosen.size() == 0) return Value(Tensor(x.dtype, {x.shape()[0], picks, results}));
  std::map<int64_t, std::vector<int64_t>> places;
  for (int64_t i = 0; i < chosen.size(); ++i) places[chosen.integer_at(i)].push_back(i);
  Values parts;
  const Tensor order(DType::i64, chosen.shape());
  for (int64_t done = 0; const auto& [expert, own] : places) {
    for (const int64_t place : own) order.data<int64_t>()[place] = done++;
    const Tensor tokens = index_table({std::ssize(own)}, [&](int64_t i) { return own[i] / picks; });
    parts.push_back(apply(std::max<int64_t>(expert, 0), pick(x, 0, tokens)));
  }
  return pick(concat(parts, 0), 0, order);
}

Value with_expert_bias(Call& call, const Value& y, size_t index, int64_t expert) {
  if (!call.has(index)) return y;
  return add(call.context, y, entry(shaped_operand(call, index, {-1, y.shape()[1]}), 0, expert));
}

Value grouped_matmul(Call& call) {
  const Value& x = shaped_operand(call, 0, {-1, -1});
  const Value& weights = shaped_operand(call, 1, {-1, -1, -1});
  const Positions groups =
      resolve_indices(shaped_operand(call, 2, {x.shape()[0], -1}), {weights.shape().data(), 1});
  const bool turned = call.flag("transB");
  const Expert multiply_by = [&](int64_t group, const Value& rows) {
    const Value y =
        (turned ? matmul_transposed : matmul)(call.context, rows, entry(weights, 0, group));
    return with_expert_bias(call, y, 3, group);
  };
  return with_doubts(route(x, groups.at, weights.shape()[turned ? 1 : 2], multiply_by),
                     align_doubts(groups.doubts, 0, 1));
}

Value swiglu(Call& call, Value gate, Value linear) {
  Context& context = call.context;
  const auto number = [&](double value) { return rounded_constant(context, gate.dtype, value); };
  if (const auto* limit = call.node.find<float>("swiglu_limit")) {
    gate = minimum(context, gate, number(*limit));
    linear = minimum(context, linear, number(*limit));
    linear = maximum(context, linear, number(-*limit));
  }
  linear = add(context, linear, number(call.float_attribute("activation_beta", 0)));
  const double alpha = call.float_attribute("activation_alpha", 1);
  return multiply(context, apply_function(context, "Swish", gate, alpha), linear);
}

// `linear` is the third layer's result, or `none`.
Value expert_activation(Call& call, const Value& x, const Value& linear) {
  const std::string kind = call.string_attribute("activation_type", "relu");
  const bool has_third = !linear.lanes.empty();
  if (kind == "swiglu") {
    if (has_third) return swiglu(call, x, linear);
    const int64_t half = x.shape()[1] / 2;
    return call.int_attribute("swiglu_fusion", 0) == 2
               ? swiglu(call, slice(x, 1, 0, half), slice(x, 1, half, half))
               : swiglu(call, slice(x, 1, 0, half, 2), slice(x, 1, 1, half, 2));
  }
  Value y = x;
  if (kind == "gelu") {
    const std::string form =
        ask(call, "Gelu is", {"the tanh form", "exact"}) == 0 ? "tanh" : "none";
    y = run_as(call, "Gelu", {x}, {{"approximate", form}});
  } else if (kind == "relu" || kind == "silu") {
    y = apply_function(call.context, kind == "relu" ? "Relu" : "Swish", x);
  } else if (kind != "identity") {
    lack("the activation " + kind);
  }
  return has_third ? multiply(call.context, y, linear) : y;
}

// `third` may be empty.
Value mixture(Call& call, const Expert& first, const Expert& second, const Expert& third) {
  Context& context = call.context;
  lack_unless(call, {{"use_sparse_mixer", 0}, {"swiglu_limit_after_activation", 0}});
  const Shape& shape = call[0].shape();
  if (shape.size() < 2) refuse("its input {} has no tokens", describe(shape));
  const int64_t tokens = extent(shape, 0, call[0].rank() - 1);
  const int64_t experts = shaped_operand(call, 2, {-1, -1, -1}).shape()[0];
  const int64_t k = call.int_attribute("k", 1);
  if (k < 1) refuse("k is {}", k);
  // Despite their name, exporters and kernels take router_probs for logits.
  const Value shares = softmax(context, shaped_operand(call, 1, {tokens, experts}), 1);
  const Value best = run_for_outputs(call, "TopK", {shares, integer_scalar(k)}, {}, 2)[1];
  Value gates = take(shares, element_offsets(best.reference(), shares.shape(), 1));
  if (call.flag("normalize_routing_weights"))
    gates = divide(context, gates, reduce_sum(context, gates, Shape{1}));
  const Value results =
      route(reshape(call[0], {tokens, shape.back()}), best.reference(), shape.back(),
            [&](int64_t expert, const Value& rows) {
              const Value linear = third ? third(expert, rows) : Value();
              return second(expert, expert_activation(call, first(expert, rows), linear));
            });
  const Value sum =
      reduce_sum(context, multiply(context, results, reshape(gates, {tokens, k, 1})), Shape{1});
  // The order of the chosen does not matter, only who takes the last place.
  return reshape(with_doubts(sum, align_doubts(slice(best, 1, k - 1, 1).doubts, 0, 1)), shape);
}

Value float_mixture(Call& call) {
  const auto layer = [&](size_t index) -> Expert {
    if (!call.has(index)) return {};
    return [&call, index](int64_t expert, const Value& rows) {
      const Value weights = entry(shaped_operand(call, index, {-1, -1, -1}), 0, expert);
      if (weights.shape()[1] != rows.shape()[1]) lack("the older layout of experts");
      return with_expert_bias(call, matmul_transposed(call.context, rows, weights), index + 1,
                              expert);
    };
  };
  return mixture(call, layer(2), layer(4), layer(6));
}

// The weights are operand `index`, and their scales follow.
PackedMatrix packed_expert(Call& call, size_t index, size_t zeros, int64_t expert,
                           int64_t columns) {
  PackedMatrix weights{.codes = entry(shaped_operand(call, index, {-1, -1, -1}), 0, expert),
                       .scales = entry(call[index + 1], 0, expert),
                       .columns = columns,
                       .bits = call.int_attribute("expert_weight_bits", 4)};
  if (weights.bits != 2 && weights.bits != 4 && weights.bits != 8) lack("this number of bits");
  if (weights.codes.shape()[1] * 8 != columns * weights.bits) lack("the older layout of experts");
  const bool by_rows = weights.scales.rank() == 1;
  weights.block = by_rows ? columns : call.int_attribute("block_size", 0);
  if (weights.block < 1 || weights.block > INT32_MAX || weights.scales.rank() == 0)
    lack("scales of this shape");
  // Blocks of 8 bits have no kernel that keeps the activations as they are.
  weights.takes_int8 =
      !by_rows && (weights.bits == 8 || call.int_attribute("accuracy_level", 0) == 4);
  if (call.has(zeros)) {
    weights.zeros = unpack_codes(call, entry(call[zeros], 0, expert), weights.bits,
                                 weights.scales.shape().back());
  }
  for (Value* part : {&weights.scales, &weights.zeros}) {
    if (by_rows && !part->lanes.empty()) *part = reshape(*part, {part->size(), 1});
  }
  return weights;
}

Value quantized_mixture(Call& call) {
  if (call.string_attribute("quant_type", "int") != "int") lack("experts of small floats");
  if (call.int_attribute("weights_prepacked", 0) > 0) lack("prepacked weights");
  const auto layer = [&](size_t index, size_t zeros) -> Expert {
    if (!call.has(index)) return {};
    return [&call, index, zeros](int64_t expert, const Value& rows) {
      const PackedMatrix weights = packed_expert(call, index, zeros, expert, rows.shape()[1]);
      return with_expert_bias(call, packed_product(call.context, rows, weights), index + 2, expert);
    };
  };
  return mixture(call, layer(2, 11), layer(5, 12), layer(8, 13));
}

}  // namespace

void add_expert_kernels(KernelTable& table) {
  table.add("GroupedMatMul", grouped_matmul);
  table.add(microsoft("MoE"), float_mixture);
  table.add(microsoft("QMoE"), quantized_mixture);
}

}  // namespace ulpine
