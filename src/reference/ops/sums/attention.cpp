#include "reference/ops/sums/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/softmax.h"

namespace ulpine {
namespace {

// Scores, over all lanes, that are worked out together once there are more than kManyScores.
constexpr int64_t kScoresAtOnce = 5 << 20;
constexpr int64_t kManyScores = 1 << 22;
constexpr std::array<int64_t, 4> kSwapHeadsAndLength{0, 2, 1, 3};

bool is_given(const Value& x) { return x.kind == Value::Kind::tensor; }

void require_fit(const Attention& attention) {
  const Shape& q = attention.queries.shape();
  const Shape& k = attention.keys.shape();
  const Shape& v = attention.values.shape();
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || q[0] != k[0] || q[3] != k[3] ||
      k[1] == 0 || q[1] % k[1] != 0 || !std::equal(k.begin(), k.end() - 1, v.begin())) {
    refuse("queries {}, keys {} and values {} do not fit one another", describe(q), describe(k),
           describe(v));
  }
}

// A 16-bit kernel keeps the root of the scale in float32 or rounds it, so its error is known.
Value root_in(Context& context, const Value& root, DType dtype) {
  if (size_of(dtype) != 2) return cast(context, root, dtype);
  const double exact = root.reference().double_at(0);
  const double error = std::abs(round_to(exact, dtype) - exact) / context.format(dtype).unit;
  if (!std::isfinite(error)) return cast(context, root, dtype);
  return add_noise(context, constant(dtype, exact), constant(DType::f64, error / 2));
}

// Queries that are all alike would round alike, but softmax ignores what all scores share.
Value times_root(Context& context, const Value& x, const Value& root) {
  const Rules rules = context.rules;
  if (size_of(x.dtype) == 2) context.rules = rules.without(Rule::shared_draw);
  Value scaled = multiply(context, x, root);
  context.rules = rules;
  return scaled;
}

// Queries and keys each take the square root of the scale, which is a float32 in every model.
// The heads of a group stand as more queries, so that no key is copied.
Value scaled_scores(Context& context, const Attention& attention) {
  const Shape& shape = attention.queries.shape();
  const int64_t groups = attention.keys.shape()[1];
  const DType dtype = attention.queries.dtype;
  const Value width = constant(DType::f32, static_cast<double>(shape[3]));
  const Value scale = attention.scale ? constant(DType::f32, std::abs(*attention.scale))
                                      : divide(context, constant(DType::f32, 1),
                                               apply_function(context, "Sqrt", width));
  const Value root = root_in(context, apply_function(context, "Sqrt", scale), dtype);
  const Value queries = times_root(context, attention.queries,
                                   attention.scale.value_or(1) < 0 ? negate(context, root) : root);
  const Value scores = matmul_transposed(
      context, reshape(queries, {shape[0], groups, shape[1] / groups * shape[2], shape[3]}),
      times_root(context, attention.keys, root));
  return reshape(scores, {shape[0], shape[1], shape[2], attention.keys.shape()[2]});
}

Value capped(Context& context, const Value& scores, double softcap) {
  if (softcap == 0) return scores;
  const Value cap = rounded_constant(context, scores.dtype, softcap);
  return multiply(context, apply_function(context, "Tanh", divide(context, scores, cap)), cap);
}

Value additive(Context& context, const Value& mask, DType dtype) {
  if (mask.dtype != DType::boolean) return cast(context, mask, dtype);
  const Tensor seen = convert(mask.reference(), DType::i64);
  return with_doubts(take(constant(dtype, {2}, std::array{-HUGE_VAL, 0.0}), seen),
                     selection_doubts(mask));
}

// What is added to scores of that shape: the mask, and minus infinity for each hidden key.
// It has four axes, of which the last is whole. None if there is nothing to add.
Value bias_for(Context& context, const Attention& attention, const Shape& scores) {
  const auto& [samples, before, after] = attention.visibility;
  const int64_t keys = scores[3];
  const bool windowed = before || after;
  const bool padded = std::ranges::any_of(samples, [&](auto& each) { return each.keys < keys; });
  if (!is_given(attention.mask) && !windowed && !padded) return {};

  const DType dtype = attention.queries.dtype;
  const Value mask =
      is_given(attention.mask) ? additive(context, attention.mask, dtype) : constant(dtype, 0);
  const int64_t covered = mask.rank() == 0 ? keys : std::min(mask.shape().back(), keys);
  const Shape strides = broadcast_strides(mask.shape(), replace_axis(scores, 3, {covered}));
  Shape shape = mask.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  if (samples.size() != 1) shape[0] = scores[0];
  if (windowed) shape[2] = scores[2];
  shape[3] = keys;

  Tensor offsets(DType::i64, shape);
  auto* offset = offsets.data<int64_t>();
  for (Shape at(3); offset != offsets.data<int64_t>() + offsets.size();
       ulpine::advance(at, std::span(shape).first(3))) {
    const Visibility::Sample& sample = samples[samples.size() == 1 ? 0 : at[0]];
    const int64_t row = at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
    for (int64_t key = 0; key < keys; ++key) {
      const int64_t ahead = key - (sample.first_query + at[2]);
      const bool hidden = key >= std::min(sample.keys, covered) || (after && ahead > *after) ||
                          (before && -ahead > *before);
      *offset++ = hidden ? kNowhere : row + key * strides[3];
    }
  }
  return take(mask, offsets, constant(dtype, -HUGE_VAL));
}

// Puts zeros for the weights of each query that sees no key, which softmax makes NaN.
Value without_blind_rows(const Value& weights, const Value& bias) {
  if (!is_given(bias) || weights.size() == 0) return weights;
  const int64_t keys = bias.shape()[3];
  const std::vector<double> added = bias.reference().to_doubles();
  const Tensor blind = index_table(replace_axis(bias.shape(), 3, {1}), [&](int64_t row) {
    return std::ranges::all_of(std::span(added).subspan(row * keys, keys),
                               [](double x) { return x == -HUGE_VAL; });
  });
  if (!any_element(blind, [](const Block& x) { return x; })) return weights;

  const Tensor each = broadcast_to(blind, replace_axis(weights.shape(), 3, {1}));
  const Tensor rows = index_table(
      {each.size()}, [&](int64_t row) { return each.data<int64_t>()[row] != 0 ? kNowhere : row; });
  Value kept = reshape(pick(reshape(weights, {each.size(), keys}), 0, rows), weights.shape());
  const Tensor doubts = merge_doubts(bias.doubts, 3);
  if (!doubts) return kept;
  const Tensor unsure = index_table(blind.shape(), [&](int64_t row) {
    return blind.data<int64_t>()[row] * doubts.data<uint8_t>()[row];
  });
  return with_doubts(std::move(kept), convert(unsure, DType::u8));
}

Value weighted_values(Context& context, const Attention& attention, const Value& weights) {
  const Shape& shape = weights.shape();
  const Value& values = attention.values;
  const int64_t groups = values.shape()[1];
  // The product may be taken in the type of either operand.
  const Value narrowed = cast(context, cast(context, weights, values.dtype), weights.dtype);
  const Value output =
      matmul(context, reshape(narrowed, {shape[0], groups, shape[1] / groups * shape[2], shape[3]}),
             cast(context, values, weights.dtype));
  return reshape(output, replace_axis(shape, 3, {values.shape()[3]}));
}

// A backend may skip a hidden key, or multiply whatever its value holds by 0.
Value forgive_hidden_values(Context& context, const Value& output, const Value& values) {
  if (!any_element(values.reference(), [](const Block& x) { return !is_finite(x); })) return output;
  return elementwise(context, output.dtype, {output},
                     {[](std::span<const Block> x) { return x[0]; },
                      [](Noise& n) { n.doubt(is_nan(n.y.value), kNanOperand); }, false});
}

// Without shadows, no doubt would reach the weights.
bool is_certain(const Attention& attention) {
  return std::ranges::none_of(
      std::array{&attention.queries, &attention.keys, &attention.mask, &attention.sinks},
      [](const Value* x) { return x->noisy() || x->doubts; });
}

Attended attend_at_once(Context& context, const Attention& attention,
                        std::optional<ScoreStage> kept) {
  const DType dtype = attention.queries.dtype;
  const int shadows = context.shadows;
  if (context.only_last_sum && !kept && is_certain(attention)) context.shadows = 0;
  Attended result;
  Value scores;
  const auto reach = [&](ScoreStage stage, Value next) {
    scores = std::move(next);
    if (kept == stage) result.scores = scores;
  };
  reach(ScoreStage::scaled, scaled_scores(context, attention));
  reach(ScoreStage::capped, capped(context, scores, attention.softcap));
  const Value bias = bias_for(context, attention, scores.shape());
  reach(ScoreStage::masked, is_given(bias) ? add(context, scores, bias) : scores);
  const DType precise = attention.softmax_type == DType::undefined ? dtype : attention.softmax_type;
  const Shape shape = scores.shape();
  if (is_given(attention.sinks)) {
    const Value sinks = reshape(attention.sinks, {attention.sinks.size(), 1, 1});
    scores = concat(Values{scores, broadcast_to(sinks, replace_axis(shape, 3, {1}))}, 3);
  }
  scores = cast(context, softmax(context, cast(context, scores, precise), 3), dtype);
  if (is_given(attention.sinks)) scores = slice(scores, 3, 0, shape[3]);
  reach(ScoreStage::weights, without_blind_rows(scores, bias));
  context.shadows = shadows;
  result.output = weighted_values(context, attention, scores);
  if (is_given(bias))
    result.output = forgive_hidden_values(context, result.output, attention.values);
  return result;
}

// The part of x, which broadcasts to four axes, that goes with those entries of one of them.
Value part_of(const Value& x, int64_t axis, int64_t first, int64_t count) {
  const int64_t own = is_given(x) ? axis - (4 - x.rank()) : -1;
  return own < 0 || x.shape()[own] == 1 ? x : slice(x, own, first, count);
}

// Samples, heads or queries. The heads are whole groups, or all of one.
Attention part_of(Attention attention, int64_t axis, int64_t first, int64_t count) {
  const int64_t per_group = attention.queries.shape()[1] / attention.keys.shape()[1];
  attention.queries = slice(attention.queries, axis, first, count);
  attention.mask = part_of(attention.mask, axis, first, count);
  std::vector<Visibility::Sample>& samples = attention.visibility.samples;
  if (axis == 2) {
    for (Visibility::Sample& sample : samples) sample.first_query += first;
    return attention;
  }
  if (axis == 0 && samples.size() > 1)
    samples = {samples.begin() + first, samples.begin() + first + count};
  if (axis == 1 && is_given(attention.sinks) && attention.sinks.size() > 1)
    attention.sinks = slice(reshape(attention.sinks, {attention.sinks.size()}), 0, first, count);
  const int64_t step = axis == 1 ? per_group : 1;
  attention.keys = part_of(attention.keys, axis, first / step, count / step);
  attention.values = part_of(attention.values, axis, first / step, count / step);
  return attention;
}

// All scores at once would take gigabytes. Each part draws the same noise, as what a backend's
// errors have in common does not end with the part.
Value attend_in_parts(Context& context, const Attention& attention, int64_t most_scores) {
  const Shape& shape = attention.queries.shape();
  const int64_t scores = extent(shape, 0, 3) * attention.keys.shape()[2];
  const int64_t axis = shape[0] > 1 ? 0 : shape[1] > 1 ? 1 : 2;
  if (scores <= most_scores || shape[axis] == 1)
    return attend_at_once(context, attention, {}).output;
  const int64_t groups = attention.keys.shape()[1];
  const int64_t unit = axis == 1 && groups > 1 ? shape[1] / groups : 1;
  const int64_t step = unit * std::max<int64_t>(most_scores / (scores / shape[axis] * unit), 1);
  const uint64_t first_draw = context.draws;
  uint64_t last_draw = first_draw;
  Values parts;
  for (int64_t first = 0; first < shape[axis]; first += step) {
    context.draws = first_draw;
    parts.push_back(attend_in_parts(
        context, part_of(attention, axis, first, std::min(step, shape[axis] - first)),
        most_scores));
    last_draw = std::max(last_draw, context.draws);
  }
  context.draws = last_draw;
  return concat(parts, axis);
}

// ONNX's operator.

enum AttentionInput : size_t {
  kQueries,
  kKeys,
  kValues,
  kMask,
  kPastKeys,
  kPastValues,
  kKeyCounts
};

Value by_heads(const Call& call, AttentionInput input, std::string_view count) {
  const Value& x = call[input];
  if (x.rank() != call[kQueries].rank() || x.rank() < 3 || x.rank() > 4) {
    refuse("Q, K and V must all have 3 axes, or all 4");
  }
  if (x.rank() == 3) return split_heads(x, call.required<int64_t>(count));
  if (const int64_t heads = call.int_attribute(count, x.shape()[1]); heads != x.shape()[1]) {
    refuse("{} is {}, but an operand has the shape {}", count, heads, describe(x.shape()));
  }
  return x;
}

Value after_past(const Call& call, AttentionInput past, const Value& x) {
  if (!call.has(past)) return x;
  require_same_type(call[past], x);
  return concat(Values{call[past], x}, 2);
}

std::optional<int64_t> window_size(const Call& call, std::string_view name) {
  const int64_t size = call.int_attribute(name, -1);
  if (size < -1) refuse("{} is {}, but must be -1 or more", name, size);
  return size == -1 ? std::nullopt : std::optional(size);
}

Visibility visibility_of(Call& call, const Shape& queries, int64_t keys) {
  Visibility visibility{.before = window_size(call, "left_window_size"),
                        .after = window_size(call, "right_window_size")};
  if (call.flag("is_causal")) visibility.after = 0;
  if (!call.has(kKeyCounts)) {
    visibility.samples = {{call.has(kPastKeys) ? call[kPastKeys].shape()[2] : 0, keys}};
    return visibility;
  }
  if (call.has(kPastKeys)) refuse("nonpad_kv_seqlen does not go with past_key");
  if (call[kKeyCounts].shape() != Shape{queries[0]}) {
    refuse("nonpad_kv_seqlen has the shape {}, not [{}]", describe(call[kKeyCounts].shape()),
           queries[0]);
  }
  for (const int64_t count : call.integers(kKeyCounts)) {
    if (count < 0 || count > keys)
      refuse("nonpad_kv_seqlen {} is out of range for {} keys", count, keys);
    visibility.samples.push_back({count - queries[2], count});
  }
  return visibility;
}

// Opset 23 broadcasts the last axis of a mask, and later ones pad it.
Value mask_of(const Call& call, int64_t keys) {
  if (!call.has(kMask)) return {};
  const Value& mask = call[kMask];
  if (mask.rank() == 0 || mask.shape().back() == keys) return mask;
  const Shape whole = replace_axis(mask.shape(), mask.rank() - 1, {keys});
  // Their text allows both for an axis of size 1.
  const bool broadcasts = call.opset < 24 || keys == 0 ||
                          (mask.shape().back() == 1 &&
                           ask(call, "a mask for one key", {"is padded", "broadcasts"}) == 1);
  return broadcasts ? broadcast_to(mask, whole) : mask;
}

Values attention_node(Call& call) {
  if (call.has(kPastKeys) != call.has(kPastValues)) refuse("past_key and past_value go together");
  Attention attention{
      .queries = by_heads(call, kQueries, "q_num_heads"),
      .keys = after_past(call, kPastKeys, by_heads(call, kKeys, "kv_num_heads")),
      .values = after_past(call, kPastValues, by_heads(call, kValues, "kv_num_heads")),
      .softcap = call.float_attribute("softcap", 0),
      .softmax_type = call.dtype_attribute("softmax_precision", call[kQueries].dtype)};
  const int64_t keys = attention.keys.shape()[2];
  attention.mask = mask_of(call, keys);
  attention.visibility = visibility_of(call, attention.queries.shape(), keys);
  if (const auto* scale = call.node.find<float>("scale")) attention.scale = *scale;
  if (!is_float(attention.softmax_type) || size_of(attention.softmax_type) == 1) {
    refuse("softmax_precision cannot be {}", name_of(attention.softmax_type));
  }
  int64_t mode = call.int_attribute("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) refuse("qk_matmul_output_mode is {}, not 0 to 3", mode);
  // The text has the bare product in mode 0, and ONNX's reference the capped one.
  if (mode == 0 && attention.softcap != 0 && call.wants(3) &&
      ask(call, "mode 0 shows the scores", {"before the cap", "after the cap"}) == 1)
    mode = 1;

  const auto stage = call.wants(3) ? std::optional(static_cast<ScoreStage>(mode)) : std::nullopt;
  const Attended result = attend(call.context, attention, stage);
  return {call[kQueries].rank() == 3 ? join_heads(result.output) : result.output, attention.keys,
          attention.values, result.scores};
}

}  // namespace

Attended attend(Context& context, const Attention& attention, std::optional<ScoreStage> kept) {
  require_fit(attention);
  const Shape scores = replace_axis(attention.queries.shape(), 3, {attention.keys.shape()[2]});
  if (kept || element_count(scores) <= kManyScores) return attend_at_once(context, attention, kept);
  if (is_given(attention.mask) && attention.mask.rank() > 0) {
    const Shape& mask = attention.mask.shape();
    broadcast_strides(mask, replace_axis(scores, 3, {mask.back()}));  // as no part would refuse it
  }
  return {attend_in_parts(context, attention, kScoresAtOnce / std::max(context.shadows + 1, 5))};
}

Value split_heads(const Value& x, int64_t heads) {
  const Shape& shape = x.shape();
  if (heads < 1 || shape[2] % heads != 0) {
    refuse("the last axis of {} does not make {} heads", describe(shape), heads);
  }
  return transpose(reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), kSwapHeadsAndLength);
}

Value join_heads(const Value& x) {
  const Shape& shape = x.shape();
  return reshape(transpose(x, kSwapHeadsAndLength), {shape[0], shape[2], shape[1] * shape[3]});
}

void add_attention_kernels(KernelTable& table) { table.add_multi("Attention", attention_node); }

}  // namespace ulpine
