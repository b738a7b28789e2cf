// ONNX Runtime's attention operators, and its rotary embedding.

#include <algorithm>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/movement/slicing.h"
#include "reference/ops/sums/attention.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

const Shape kThreeAxes(3, -1);

int64_t heads_in(const Call& call, std::string_view name) {
  const auto heads = call.required<int64_t>(name);
  if (heads < 1 || heads > INT32_MAX) refuse("{} is {}", name, heads);
  return heads;
}

// A scale of 0 stands for the usual one.
std::optional<double> given_scale(const Call& call) {
  const double scale = call.float_attribute("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

struct Rotation {
  Value cosines, sines;  // [positions, pairs]
  bool interleaved;
};

// x is [batch, heads, length, width], and `positions` [batch or 1, length].
Value rotated(Call& call, const Value& x, const Value& positions, const Rotation& by) {
  Context& context = call.context;
  const Shape& shape = x.shape();
  if (by.cosines.rank() != 2 || by.cosines.shape() != by.sines.shape() ||
      2 * by.cosines.shape()[1] > shape[3]) {
    refuse("cosines {} and sines {} do not fit heads of {}", describe(by.cosines.shape()),
           describe(by.sines.shape()), shape[3]);
  }
  broadcast_strides(positions.shape(), {shape[0], shape[2]});
  const int64_t pairs = by.cosines.shape()[1];
  const Value at =
      reshape(positions, replace_axis(positions.shape(), 0, {positions.shape()[0], 1}));
  const Value cosine = run_as(call, "Gather", {by.cosines, at});
  const Value sine = run_as(call, "Gather", {by.sines, at});
  const int64_t step = by.interleaved ? 2 : 1;
  const Value a = slice(x, 3, 0, pairs, step);
  const Value b = slice(x, 3, by.interleaved ? 1 : pairs, pairs, step);
  const auto times = [&](const Value& part, const Value& factor) {
    return multiply(context, part, factor);
  };
  const Value a_cosine = times(a, cosine), b_sine = times(b, sine);
  const Value b_cosine = times(b, cosine), a_sine = times(a, sine);
  const Value turned = stack({subtract(context, a_cosine, b_sine), add(context, b_cosine, a_sine)},
                             by.interleaved ? 4 : 3);
  return concat(Values{reshape(turned, replace_axis(shape, 3, {2 * pairs})),
                       slice(x, 3, 2 * pairs, shape[3] - 2 * pairs)},
                3);
}

// `length` positions from each of `starts` on.
Value positions_from(Context& context, const Value& starts, int64_t length) {
  return add(context, reshape(starts, {starts.size(), 1}), counting({1, length}, starts.dtype));
}

Value rotary_embedding(Call& call) {
  lack_unless(call, {{"is_packed_batching", 0}});
  if (call.float_attribute("scale", 1) != 1) lack("a scaled rotation");
  const Value& cosines = shaped_operand(call, 2, {-1, -1});
  const int64_t turned = 2 * cosines.shape()[1];
  const int64_t given = call.int_attribute("rotary_embedding_dim", 0);
  if (turned == 0 || (given != 0 && given != turned)) lack("caches of another width");
  Value x = call[0];
  if (x.rank() != 4) {
    const int64_t hidden = shaped_operand(call, 0, kThreeAxes).shape()[2];
    const int64_t heads = call.int_attribute("num_heads", 0);
    x = split_heads(x, heads > 0 ? heads : hidden / turned);
  }
  if (given == 0 && x.shape()[3] != turned) lack("caches of another width");
  const Value positions = call[1].rank() <= 1 && call[1].size() == 1
                              ? positions_from(call.context, call[1], x.shape()[2])
                              : shaped_operand(call, 1, {-1, x.shape()[2]});
  const Value y = rotated(call, x, positions, {cosines, call[3], call.flag("interleaved")});
  return call[0].rank() == 4 ? y : join_heads(y);
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(Call& call) : call_(call) {
    lack_unless(call, {{"causal", 1}, {"qk_output", 0}, {"sliding_window_cache", 0}});
    if (call.has(kPastKeys) && call[kPastKeys].dtype != call[kQueries].dtype)
      lack("a quantised cache");
    if (call.int_attribute("local_window_size", -1) == 0) lack("an empty window");
    split_operands();
    measure();
    if (call.flag("do_rotary")) rotate();
  }

  Values run() {
    Values outputs, keys, values;
    for (int64_t sample = 0; sample < std::ssize(samples_); ++sample) {
      keys.push_back(cache_of(sample, kPastKeys, keys_));
      values.push_back(cache_of(sample, kPastValues, values_));
      outputs.push_back(output_of(sample, keys.back(), values.back()));
    }
    return {join_heads(concat(outputs, 0)), concat(keys, 0), concat(values, 0)};
  }

 private:
  enum Input : size_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastKeys,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks
  };
  // What stands in a cache after its last key.
  enum Rest : size_t { kZeros, kAsBefore, kAnything };

  void split_operands() {
    const int64_t heads = heads_in(call_, "num_heads");
    const int64_t groups = heads_in(call_, "kv_num_heads");
    const Value& first = shaped_operand(call_, kQueries, kThreeAxes);
    if (first.size() == 0) lack("attention without queries");
    if (call_.has(kKeys)) {
      queries_ = split_heads(first, heads);
      const Shape shape{first.shape()[0], -1, groups * queries_.shape()[3]};
      keys_ = split_heads(shaped_operand(call_, kKeys, shape), groups);
      values_ = split_heads(shaped_operand(call_, kValues, call_[kKeys].shape()), groups);
      if (keys_.shape()[2] != queries_.shape()[2]) lack("keys of another length than the queries");
      return;
    }
    const Value all = split_heads(first, heads + 2 * groups);
    queries_ = slice(all, 1, 0, heads);
    keys_ = slice(all, 1, heads, groups);
    values_ = slice(all, 1, heads + groups, groups);
  }

  // A first prompt is as long as the total, and is padded on the right. Later ones are not padded.
  void measure() {
    if (call_.has(kPastKeys) != call_.has(kPastValues))
      refuse("past_key and past_value go together");
    if (call_.has(kPastKeys)) {
      held_ = shaped_operand(call_, kPastKeys, replace_axis(keys_.shape(), 2, {-1})).shape()[2];
      shaped_operand(call_, kPastValues, call_[kPastKeys].shape());
    }
    length_ = queries_.shape()[2];
    const int64_t total = call_.integer(kTotal);
    is_first_ = total == length_;
    room_ = std::max(total, held_);
    if (call_[kLastKeys].size() != queries_.shape()[0])
      refuse("seqlens_k needs one entry for each of a batch of {}", queries_.shape()[0]);
    for (const int64_t last : call_.integers(kLastKeys)) {
      const int64_t past = is_first_ ? 0 : last + 1 - length_;
      if (last < 0 || last >= total || past < 0 || past > held_) {
        refuse("seqlens_k {} does not fit {} new keys, a cache of {} and a total of {}", last,
               length_, held_, total);
      }
      samples_.push_back({past, last + 1});
    }
  }

  void rotate() {
    const Tensor pasts = index_table({std::ssize(samples_)},
                                     [&](int64_t sample) { return samples_[sample].first_query; });
    Value positions = positions_from(call_.context, Value(pasts), length_);
    if (call_.has(kPositions)) {
      positions = shaped_operand(call_, kPositions, {-1, -1});
      if (is_first_) {
        // The text has the kernel read only the first of them here. Some read all.
        const Value first = slice(reshape(positions, {positions.size()}), 0, 0, 1);
        const Value counted = positions_from(call_.context, first, length_);
        const bool differ = positions.shape() == Shape{std::ssize(samples_), length_} &&
                            broadcast_to(counted.reference(), positions.shape()).to_integers() !=
                                positions.reference().to_integers();
        if (!differ ||
            ask(call_, "a prompt's positions", {"count on from the first", "are all read"}) == 0)
          positions = counted;
      }
    }
    const Rotation by{call_[kCosines], call_[kSines], call_.flag("rotary_interleaved")};
    queries_ = rotated(call_, queries_, positions, by);
    keys_ = rotated(call_, keys_, positions, by);
  }

  Value cache_of(int64_t sample, Input input, const Value& fresh) const {
    const auto [past, keys] = samples_[sample];
    const auto old = [&](int64_t first, int64_t last) {
      return slice(slice(call_[input], 0, sample, 1), 2, first, last - first);
    };
    const auto zeros = [&](int64_t rows) {
      return Value(Tensor::zeros(fresh.dtype, {1, fresh.shape()[1], rows, fresh.shape()[3]}));
    };
    Values parts;
    if (past > 0) parts.push_back(old(0, past));
    const size_t rest = keys < room_ ? ask(call_, "the rest of the cache holds",
                                           {"zeros", "what it held", "anything"})
                                     : kZeros;
    int64_t filled = rest == kAnything ? keys : past + length_;
    parts.push_back(slice(slice(fresh, 0, sample, 1), 2, 0, filled - past));
    if (rest == kAsBefore && filled < held_)
      parts.push_back(old(std::exchange(filled, held_), held_));
    const Value unused = zeros(room_ - filled);
    parts.push_back(rest == kAnything ? with_doubt(unused, kUnspecified) : unused);
    return concat(parts, 2);
  }

  Value output_of(int64_t sample, const Value& key_cache, const Value& value_cache) const {
    const auto [past, keys] = samples_[sample];
    const int64_t real = keys - past;
    Attention attention{.queries = slice(slice(queries_, 0, sample, 1), 2, 0, real),
                        .keys = slice(key_cache, 2, 0, keys),
                        .values = slice(value_cache, 2, 0, keys),
                        .visibility = {.samples = {samples_[sample]}, .after = 0},
                        .scale = given_scale(call_),
                        .softcap = std::max(call_.float_attribute("softcap", 0), 0.0)};
    // The window counts the query's own key.
    if (const int64_t window = call_.int_attribute("local_window_size", -1); window > 0)
      attention.visibility.before = window - 1;
    if (call_.has(kBias)) {
      const Value& bias = shaped_operand(call_, kBias, {-1, -1, length_, -1});
      const Value own = slice(bias, 0, bias.shape()[0] == 1 ? 0 : sample, 1);
      attention.mask = slice(slice(own, 2, 0, real), 3, 0, keys);
    }
    if (call_.has(kSinks)) {
      attention.sinks = shaped_operand(call_, kSinks, {queries_.shape()[1]});
    } else if (call_.int_attribute("smooth_softmax", -1) == 1) {
      attention.sinks = constant(queries_.dtype, 0);
    }
    const Value output = attend(call_.context, attention).output;
    const Tensor padding =
        Tensor::zeros(output.dtype, replace_axis(output.shape(), 2, {length_ - real}));
    return real == length_ ? output
                           : concat(Values{output, with_doubt(Value(padding), kUnspecified)}, 2);
  }

  Call& call_;
  Value queries_, keys_, values_;
  std::vector<Visibility::Sample> samples_;
  int64_t length_ = 0;  // of the queries
  int64_t held_ = 0;    // of the given cache
  int64_t room_ = 0;    // of the new one
  bool is_first_ = false;
};

// These operators add a large negative number for padding, and so never hide a key altogether.
Value padding_bias(Call& call, const Value& mask, const Shape& scores, DType dtype) {
  Context& context = call.context;
  const int64_t batch = scores[0];
  const Value filter = constant(dtype, call.float_attribute("mask_filter_value", -10000));
  const Value zero = constant(dtype, 0);
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Shape& given = mask.shape();
    const Value rows = reshape(mask, {given[0], 1, mask.rank() == 3 ? given[1] : 1, given.back()});
    const Value seen = less(context, constant(mask.dtype, 0), rows);
    return broadcast_to(where(context, seen, zero, filter), {batch, 1, rows.shape()[2], scores[3]});
  }
  if (mask.shape() != Shape{batch} && mask.shape() != Shape{2 * batch}) lack("this form of mask");
  const Value keys = counting({scores[3]}, mask.dtype);
  const auto is_before = [&](int64_t first) {
    return less(context, keys, reshape(slice(mask, 0, first, batch), {batch, 1, 1, 1}));
  };
  const Value bias = where(context, is_before(0), zero, filter);
  return mask.size() == batch ? bias : where(context, is_before(batch), filter, bias);
}

// The keys and values of `attention` include those of the `past` positions.
Value masked_attention(Call& call, Attention attention, int64_t past, const Value& mask,
                       const Value& bias) {
  const Shape scores = replace_axis(attention.queries.shape(), 3, {attention.keys.shape()[2]});
  attention.scale = given_scale(call);
  attention.mask = bias;
  if (bias.kind != Value::Kind::none) broadcast_strides(bias.shape(), scores);
  if (mask.kind != Value::Kind::none) {
    const Value padding = padding_bias(call, mask, scores, attention.queries.dtype);
    attention.mask = bias.kind == Value::Kind::none ? padding : add(call.context, bias, padding);
  }
  attention.visibility.samples = {{past, scores[3]}};
  if (call.flag("unidirectional")) {
    attention.visibility.after = 0;
    attention.visibility.samples[0].first_query =
        choose<int64_t>(call, "the causal mask is aligned to",
                        {"the end of the past", "the last key"}, {past, scores[3] - scores[2]});
  }
  return join_heads(attend(call.context, attention).output);
}

Values multi_head_attention(Call& call) {
  enum Input : size_t { kQueries, kKeys, kValues, kBias, kMask, kScores, kPastKeys, kPastValues };
  if (call.has(kPastValues + 1) || call.has(kPastValues + 2)) lack("a shared cache");
  if (call.wants(3)) lack("the output qk");
  const int64_t heads = heads_in(call, "num_heads");
  Values parts;
  const auto unpack = [&](Input input, int64_t count) {
    const Value& packed = shaped_operand(call, input, {-1, -1, heads, count, -1});
    for (int64_t i = 0; i < count; ++i)
      parts.push_back(transpose(entry(packed, 3, i), Shape{0, 2, 1, 3}));
  };
  const auto take_whole = [&](Input input) {
    parts.push_back(input != kQueries && call[input].rank() == 4
                        ? call[input]
                        : split_heads(shaped_operand(call, input, kThreeAxes), heads));
  };
  if (!call.has(kKeys)) {
    unpack(kQueries, 3);
  } else if (!call.has(kValues)) {
    take_whole(kQueries);
    unpack(kKeys, 2);
  } else {
    std::ranges::for_each(std::array{kQueries, kKeys, kValues}, take_whole);
  }
  // Keys that come by heads are an earlier run's, and have their bias already.
  const int64_t biased = call.has(kKeys) && call[kKeys].rank() == 4 ? 1 : 3;
  for (int64_t i = 0, first = 0; call.has(kBias) && i < biased; ++i) {
    const int64_t width = parts[i].shape()[3];
    const Value own = slice(shaped_operand(call, kBias, {-1}), 0, first, heads * width);
    parts[i] = add(call.context, parts[i], reshape(own, {heads, 1, width}));
    first += heads * width;
  }
  int64_t past = 0;
  if (call.has(kPastKeys) || call.has(kPastValues)) {
    parts[kKeys] = concat(Values{call[kPastKeys], parts[kKeys]}, 2);
    parts[kValues] = concat(Values{call[kPastValues], parts[kValues]}, 2);
    past = call[kPastKeys].shape()[2];
  }
  return {masked_attention(call, {parts[kQueries], parts[kKeys], parts[kValues]}, past,
                           optional_operand(call, kMask), optional_operand(call, kScores)),
          parts[kKeys], parts[kValues]};
}

// `projected` has the queries, keys and values side by side.
Values self_attention(Call& call, const Value& projected, size_t mask, size_t past,
                      const Value& bias) {
  lack_unless(call, {{"do_rotary", 0}, {"past_present_share_buffer", 0}});
  const int64_t heads = heads_in(call, "num_heads");
  const Shape sizes = call.ints_attribute("qkv_hidden_sizes", Shape(3, projected.shape()[2] / 3));
  if (sizes.size() != 3) refuse("qkv_hidden_sizes needs 3 entries");
  Values parts = split(projected, 2, sizes);
  for (Value& part : parts) part = split_heads(part, heads);
  for (int64_t i = 0; call.has(past) && i < 2; ++i) {
    const Value& both = shaped_operand(call, past, {2, -1, heads, -1, -1});
    parts[i + 1] = concat(Values{entry(both, 0, i), parts[i + 1]}, 2);
  }
  Values results{masked_attention(call, {parts[0], parts[1], parts[2]},
                                  call.has(past) ? call[past].shape()[3] : 0,
                                  optional_operand(call, mask), bias)};
  if (call.wants(1)) results.push_back(stack({parts[1], parts[2]}, 0));
  return results;
}

Values projecting_attention(Call& call) {
  const Value product =
      matmul(call.context, shaped_operand(call, 0, kThreeAxes), shaped_operand(call, 1, {-1, -1}));
  return self_attention(call, plus_operand(call, product, 2), 3, 4, optional_operand(call, 5));
}

Values quantized_attention(Call& call) {
  const Value product = scaled_integer_product(
      call, {shaped_operand(call, 0, kThreeAxes), call[3], optional_operand(call, 6)},
      {shaped_operand(call, 1, {-1, -1}), call[4], optional_operand(call, 7)});
  return self_attention(call, plus_operand(call, product, 2), 5, 8, {});
}

}  // namespace

void add_fused_attention_kernels(KernelTable& table) {
  table.add_multi(microsoft("Attention"), projecting_attention);
  table.add_multi(microsoft("QAttention"), quantized_attention);
  table.add_multi(microsoft("MultiHeadAttention"), multi_head_attention);
  table.add_multi(microsoft("GroupQueryAttention"),
                  [](Call& call) { return GroupQueryAttention(call).run(); });
  table.add(microsoft("RotaryEmbedding"), rotary_embedding);
}

}  // namespace ulpine
