// ONNX Runtime's normalisations, with the sums and look-ups before them.

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

NodeAttributes with_epsilon(const Call& call, float usual = 1e-12F) {
  return {{"epsilon", static_cast<float>(call.float_attribute("epsilon", usual))}};
}

Values skip_layer_normalization(Call& call) {
  const Value sum = plus_operand(call, plus_operand(call, call[0], 1), 4);
  Values results =
      run_for_outputs(call, "LayerNormalization", {sum, call[2], optional_operand(call, 3)},
                      with_epsilon(call), call.wants(2) ? 3 : 1);
  results.resize(3);
  results.push_back(sum);
  return results;
}

Values skip_rms_normalization(Call& call) {
  const Value sum = plus_operand(call, plus_operand(call, call[0], 1), 3);
  const Values scaled = run_for_outputs(call, "SimplifiedLayerNormalization", {sum, call[2]},
                                        with_epsilon(call), call.wants(1) || call.wants(2) ? 2 : 1);
  if (scaled.size() == 1) return {scaled[0], {}, {}, sum};
  // It takes no mean, and nothing says what that output holds.
  return {scaled[0], with_doubt(scaled[1], kUnspecified), scaled[1], sum};
}

// The text has both the place of the first 0 and the number of words.
Value mask_lengths(Call& call, size_t index) {
  const int64_t batch = call[0].shape()[0];
  if (!call.has(index)) return with_doubt(Value(Tensor::zeros(DType::i32, {batch})), kUnspecified);
  const int64_t length = shaped_operand(call, index, call[0].shape()).shape()[1];
  const std::vector<int64_t> mask = call.integers(index);
  std::vector<Shape> readings(2);
  for (int64_t sample = 0; sample < batch; ++sample) {
    const std::span row = std::span(mask).subspan(sample * length, length);
    readings[0].push_back(std::ranges::count(row, 1));
    readings[1].push_back(std::ranges::find(row, 0) - row.begin());
  }
  const Shape lengths =
      choose(call, "mask_index", {"counts the ones", "is the first zero"}, readings);
  return Value(Tensor::from_integers(DType::i32, {batch}, lengths));
}

// Both forms have the tables of words, positions and segments, then gamma and beta, from operand 2
// on. `real` gives what some entries of one of those stand for.
Values embed(Call& call, const Value& positions,
             const std::function<Value(size_t, const Value&)>& real) {
  Context& context = call.context;
  const Value& words = shaped_operand(call, 0, {-1, -1});
  const int64_t hidden = shaped_operand(call, 2, {-1, -1}).shape()[1];
  const auto rows = [&](size_t table, const Value& ids) {
    broadcast_strides(ids.shape(), words.shape());
    return real(table, run_as(call, "Gather", {shaped_operand(call, table, {-1, hidden}), ids}));
  };
  const Value placed =
      rows(3, positions.lanes.empty() ? counting({1, words.shape()[1]}) : positions);
  const Value two = add(context, rows(2, words), placed);
  const Value sum = call.has(1) ? add(context, two, rows(4, call[1])) : two;
  const Value gamma = real(5, call[5]);
  const Value y =
      run_as(call, "LayerNormalization", {sum, gamma, real(6, call[6])}, with_epsilon(call));
  // The text leaves the segments out of the sum that it shows, and kernels do not.
  const bool shows_two =
      call.has(1) && call.wants(2) &&
      ask(call, "the sum that it shows", {"has the segments", "lacks the segments"}) == 1;
  return {y, call.wants(1) ? mask_lengths(call, 7) : Value(), shows_two ? two : sum};
}

Values quantized_embedding(Call& call) {
  constexpr size_t kToScale = 6, kToZero = 11;
  return embed(call, {}, [&](size_t table, const Value& codes) {
    return run_as(call, "DequantizeLinear", {codes, call[table + kToScale], call[table + kToZero]});
  });
}

Value group_norm(Call& call, const Value& x) {
  const bool is_last = call.flag("channels_last", true);
  NodeAttributes attributes = with_epsilon(call, 1e-5F);
  attributes["num_groups"] = call.required<int64_t>("groups");
  Value y = run_as(call, "GroupNormalization", {is_last ? channels_first(x) : x, call[1], call[2]},
                   attributes);
  if (call.flag("activation")) y = apply_function(call.context, "Swish", y);
  return is_last ? channels_last(y) : y;
}

Values skip_group_norm(Call& call) {
  lack_unless(call, {{"channels_last", 1}});
  const Value& x = shaped_operand(call, 0, {-1, -1, -1, -1});
  Value skip = call[3];
  if (skip.rank() == 2) skip = reshape(skip, {skip.shape()[0], 1, 1, skip.shape()[1]});
  broadcast_strides(skip.shape(), x.shape());
  const Value sum = plus_operand(call, add(call.context, x, skip), 4);
  return {group_norm(call, sum), sum};
}

}  // namespace

void add_fused_norm_kernels(KernelTable& table) {
  table.add_multi(microsoft("SkipLayerNormalization"), skip_layer_normalization);
  table.add_multi(microsoft("SkipSimplifiedLayerNormalization"), skip_rms_normalization);
  table.add_multi(microsoft("EmbedLayerNormalization"), [](Call& call) {
    return embed(call, optional_operand(call, 8), [](size_t, const Value& x) { return x; });
  });
  table.add_multi(microsoft("QEmbedLayerNormalization"), quantized_embedding);
  table.add(microsoft("GroupNorm"), [](Call& call) { return group_norm(call, call[0]); });
  table.add_multi(microsoft("SkipGroupNorm"), skip_group_norm);
}

}  // namespace ulpine
