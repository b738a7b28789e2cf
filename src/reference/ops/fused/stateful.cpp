// ONNX's layers that carry a state of fixed size from one call to the next.

#include <cmath>

#include "reference/engine/movement.h"
#include "reference/ops/delegate.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/movement/slicing.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

Values causal_convolution(Call& call) {
  const Value& x = shaped_operand(call, 0, {-1, -1, -1});
  const int64_t channels = x.shape()[1], length = x.shape()[2];
  const int64_t taps = shaped_operand(call, 1, {channels, 1, -1}).shape()[2];
  const int64_t dilation = call.int_attribute("dilation", 1);
  if (taps < 1 || taps > INT32_MAX || dilation < 1 || dilation > INT32_MAX)
    refuse("it cannot have {} taps, {} apart", taps, dilation);
  const std::string activation = call.string_attribute("activation", "none");
  if (activation != "none" && activation != "silu" && activation != "swish")
    refuse("activation is \"{}\", not none, silu or swish", activation);
  const Shape state{x.shape()[0], channels, (taps - 1) * dilation};
  const Value past =
      call.has(3) ? shaped_operand(call, 3, state) : Value(Tensor::zeros(x.dtype, state));
  if (x.size() == 0) return {x, past};
  const Value all = concat(Values{past, x}, 2);
  const Value y = run_as(call, "Conv", {all, call[1], optional_operand(call, 2)},
                         {{"group", channels}, {"dilations", Shape{dilation}}});
  return {activation == "none" ? y : apply_function(call.context, "Swish", y),
          slice(all, 2, length, state[2])};
}

// An operand as float32 [batch, length, wanted, 1, width], with each of its heads repeated in
// place.
Value in_heads(Call& call, size_t index, int64_t heads, int64_t wanted) {
  const Shape& tokens = call[0].shape();
  const Value& x = shaped_operand(call, index, {tokens[0], tokens[1], -1});
  if (heads < 1 || wanted > INT32_MAX || wanted % heads != 0 || x.shape()[2] % heads != 0)
    refuse("{} does not make {} heads that serve {}", describe(x.shape()), heads, wanted);
  const Value own = reshape(x, {tokens[0], tokens[1], heads, 1, x.shape()[2] / heads});
  const Tensor order = index_table({wanted}, [&](int64_t i) { return i / (wanted / heads); });
  return cast(call.context, pick(own, 2, order), DType::f32);
}

Values linear_attention(Call& call) {
  enum Input : size_t { kQueries, kKeys, kValues, kPast, kDecay, kRate };
  Context& context = call.context;
  const std::string rule = call.string_attribute("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool corrects = rule == "delta" || rule == "gated_delta";
  if ((!gated && !corrects && rule != "linear") || gated != call.has(kDecay) ||
      corrects != call.has(kRate)) {
    refuse("the update_rule \"{}\" does not fit its inputs", rule);
  }
  const Shape& tokens = shaped_operand(call, kQueries, {-1, -1, -1}).shape();
  const auto asked = call.required<int64_t>("q_num_heads");
  const auto keyed = call.required<int64_t>("kv_num_heads");
  const int64_t own = call.int_attribute("v_num_heads", 0);
  if (own < 0 || (own > 0 && asked != keyed)) refuse("v_num_heads cannot be {}", own);
  const int64_t heads = own > 0 ? own : keyed, answers = own > 0 ? own : asked;
  const Value keys = in_heads(call, kKeys, keyed, heads);
  const Value values = in_heads(call, kValues, heads, heads);
  const Value queries = in_heads(call, kQueries, asked, answers);
  if (answers % heads != 0) refuse("{} query heads cannot share {}", answers, heads);
  const Value decay =
      gated ? apply_function(context, "Exp", in_heads(call, kDecay, heads, heads)) : Value();
  const bool one_rate = corrects && call[kRate].rank() == 3 && call[kRate].shape()[2] == 1;
  const Value rates = corrects ? in_heads(call, kRate, one_rate ? 1 : heads, heads) : Value();

  const Shape shape{tokens[0], heads, keys.shape()[4], values.shape()[4]};
  const DType kept = call[call.has(kPast) ? kPast : kQueries].dtype;
  Value state = call.has(kPast) ? cast(context, shaped_operand(call, kPast, shape), DType::f32)
                                : Value(Tensor::zeros(DType::f32, shape));
  const auto column = [](const Value& row) { return transpose(row, Shape{0, 1, 3, 2}); };
  Values outputs{Value(Tensor(DType::f32, {tokens[0], 0, answers * shape[3]}))};
  Values states{Value(Tensor(DType::f32, replace_axis(shape, 0, {tokens[0], 0})))};
  for (int64_t t = 0; t < tokens[1]; ++t) {
    const Value key = entry(keys, 1, t);
    Value update = entry(values, 1, t);
    if (gated) state = multiply(context, state, column(entry(decay, 1, t)));
    if (corrects) {
      update = subtract(context, update, matmul(context, key, state));
      update = multiply(context, update, entry(rates, 1, t));
    }
    state = add(context, state, multiply(context, column(key), update));
    const Value query =
        reshape(entry(queries, 1, t), {tokens[0], heads, answers / heads, shape[2]});
    outputs.push_back(reshape(matmul(context, query, state), {tokens[0], 1, answers * shape[3]}));
    if (call.wants(2)) states.push_back(reshape(state, replace_axis(shape, 0, {tokens[0], 1})));
  }
  double factor = call.float_attribute("scale", 0);
  if (factor == 0) factor = 1 / std::sqrt(static_cast<double>(shape[2]));
  const Value y = rounded(context, scale(context, concat(outputs, 1), factor));
  return {cast(context, y, call[kQueries].dtype), cast(context, state, kept),
          cast(context, concat(states, 1), kept)};
}

}  // namespace

void add_stateful_kernels(KernelTable& table) {
  table.add_multi("CausalConvWithState", causal_convolution);
  table.add_multi("LinearAttention", linear_attention);
}

}  // namespace ulpine
