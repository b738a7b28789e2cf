#include <cmath>

#include "tools/generate/step.h"

// Normalisations, recurrent layers, attention and transforms.
namespace ulpine::generation {
namespace {

constexpr Bounds kGains = around_zero(2);

// The default is so small that a constant line would magnify its rounding beyond any verdict.
void set_epsilon(Step& s) {
  if (!s.x.is_source() || s.chance(0.5)) s.set_real("epsilon", s.one_of({0.01, 0.1, 0.5}));
}

// No element is further from the mean than the root of their number, in deviations.
bool gives_normalized(Step& s, int64_t count) {
  return s.gives(s.x.shape, around_zero(2 * std::sqrt(static_cast<double>(count)) + 2));
}

bool batch_norm(Step& s) {
  const Shape channels{s.x.shape[1]};
  for (const Bounds bounds : {kGains, kGains, kGains, kPositive}) {
    s.parameter(s.x.dtype, channels, bounds);
  }
  if (s.chance(0.5)) s.set_real("epsilon", s.one_of({0.001, 0.1, 0.5}));
  return s.gives(s.x.shape, around_zero(4 * s.x.bounds.magnitude() + 10));
}

bool channel_norm(Step& s) {
  const int64_t channels = s.x.shape[1];
  if (channels < 0) return false;
  int64_t count = most_elements(std::span(s.x.shape).subspan(2));
  if (s.op.name == "GroupNormalization") {
    const int64_t groups = s.one_of<int64_t>({1, channels % 2 == 0 ? 2 : 1, channels});
    s.set("num_groups", groups);
    count *= channels / groups;
  }
  s.parameter(s.x.dtype, {channels}, kGains);
  s.parameter(s.x.dtype, {channels}, kGains);
  set_epsilon(s);
  return count > 1 && gives_normalized(s, count);
}

bool layer_norm(Step& s) {
  const int64_t axis = s.chance(0.6) ? s.x.rank() - 1 : s.axis();
  s.set("axis", s.spelled(axis, s.x.rank()));
  const Shape line(s.x.shape.begin() + axis, s.x.shape.end());
  const Shape gains = s.chance(0.8) ? line : s.narrowed(s.x.shape);
  s.parameter(s.x.dtype, gains, kGains);
  if (s.op.name == "LayerNormalization" && s.chance(0.6)) s.parameter(s.x.dtype, gains, kGains);
  set_epsilon(s);
  return most_elements(line) > 1 && gives_normalized(s, most_elements(line));
}

// With no epsilon, these would divide by 0 on a line that a Relu has cleared.
bool lp_norm(Step& s) {
  s.set("axis", s.spelled(s.axis(), s.x.rank()));
  s.set("p", s.between(1, 2));
  return (s.x.confine({0.125, 100}) || s.x.confine({-100, -0.125})) &&
         s.gives(s.x.shape, around_zero(1));
}

bool standardize(Step& s) {
  const Shape axes = s.some_axes();
  int64_t count = 1;
  for (const int64_t axis : axes) count *= s.x.shape[axis];
  s.set("axes", axes);
  return s.x.is_source() && count >= 6 && gives_normalized(s, count);
}

bool local_response(Step& s) {
  s.set("size", s.one_of({1, 3, 3, 5}));
  if (s.chance(0.7)) s.set_real("alpha", s.one_of({0.01, 0.5, 1.0}));
  if (s.chance(0.5)) s.set_real("beta", s.one_of({0.5, 1.0}));
  if (s.chance(0.5)) s.set_real("bias", 2);
  return s.gives(s.x.shape, with_zero(s.x.bounds));
}

// All are bounded, and those of gates lie between 0 and 1.
void set_activations(Step& s, int64_t gates, int64_t ways) {
  std::vector<std::string> names;
  for (int64_t way = 0; way < ways; ++way) {
    if (gates > 1) names.emplace_back(s.one_of({"Sigmoid", "HardSigmoid"}));
    for (int others = gates == 4 ? 2 : 1; others > 0; --others) {
      names.emplace_back(s.one_of({"Tanh", "Sigmoid", "Softsign"}));
    }
  }
  s.node.attributes["activations"] = std::move(names);
}

bool recur(Step& s) {
  const bool lstm = s.op.name == "LSTM";
  const int64_t gates = lstm ? 4 : s.op.name == "GRU" ? 3 : 1;
  const int64_t steps = s.x.shape[0];
  const int64_t batch = s.x.shape[1];
  const int64_t hidden = s.between(1, 4);
  const std::string_view direction = s.one_of({"forward", "reverse", "bidirectional"});
  const int64_t ways = direction == "bidirectional" ? 2 : 1;
  if (s.x.shape[2] < 0 || steps > 8) return false;
  s.set("hidden_size", hidden);
  s.set("direction", direction);
  if (gates == 3) s.flag("linear_before_reset", 0.5);
  if (lstm) s.flag("input_forget", 0.15);
  if (s.chance(0.25)) set_activations(s, gates, ways);
  if (!lstm && s.chance(0.2)) s.set_real("clip", 0.5);

  const Bounds unit = around_zero(1);
  const Shape state{ways, batch, hidden};
  const auto optional = [&](DType dtype, const Shape& shape, Bounds bounds) {
    if (s.chance(0.5)) return s.omit();
    s.parameter(dtype, shape, bounds);
  };
  s.parameter(s.x.dtype, {ways, gates * hidden, s.x.shape[2]}, unit);
  s.parameter(s.x.dtype, {ways, gates * hidden, hidden}, unit);
  optional(s.x.dtype, {ways, 2 * gates * hidden}, unit);
  optional(DType::i32, {batch}, {1, std::max<double>(steps, 1)});
  optional(s.x.dtype, state, unit);
  if (lstm) optional(s.x.dtype, state, unit);
  if (lstm) optional(s.x.dtype, {ways, 3 * hidden}, unit);
  while (s.node.inputs.back().empty()) s.node.inputs.pop_back();
  return s.gives({steps, ways, batch, hidden}, unit) && (s.chance(0.5) || s.gives(state, unit));
}

bool attend(Step& s) {
  // In three dimensions, the heads lie side by side in the last.
  const bool packed = s.x.rank() == 3;
  Shape q = s.x.shape;
  if (packed) {
    const int64_t count = q[2] % 2 == 0 ? 2 : 1;
    q = {q[0], count, q[1], q[2] < 0 ? kUnknown : q[2] / count};
  }
  if (q[1] < 0 || q[3] < 0) return false;
  const auto shape = [&](int64_t heads, int64_t length, int64_t width) {
    return packed ? Shape{q[0], length, heads * width} : Shape{q[0], heads, length, width};
  };
  const int64_t heads = s.one_of<int64_t>({q[1], q[1], 1});
  const int64_t keys = s.chance(0.5) ? q[2] : s.between(1, 5);
  const int64_t width = s.chance(0.6) ? q[3] : s.between(1, 4);
  s.operand(s.x.dtype, shape(heads, keys, q[3]), kGains);
  const Bounds values = s.operand(s.x.dtype, shape(heads, keys, width)).bounds;
  if (s.chance(0.4)) s.parameter(s.x.dtype, {q[2], keys}, kGains);
  if (packed) s.set("q_num_heads", q[1]);
  if (packed) s.set("kv_num_heads", heads);
  s.flag("is_causal", 0.3);
  if (s.chance(0.3)) s.set_real("scale", s.one_of({0.25, 1.0}));
  if (s.chance(0.2)) s.set_real("softcap", 2);
  return s.gives(shape(q[1], q[2], width), values);
}

bool rotate(Step& s) {
  const Shape& x = s.x.shape;
  if (x[3] < 2 || x[3] % 2 != 0) return false;
  int64_t pairs = x[3] / 2;
  if (s.chance(0.3)) {
    pairs = s.between(1, pairs);
    s.set("rotary_embedding_dim", 2 * pairs);
  }
  s.flag("interleaved", 0.5);
  const bool looked_up = s.chance(0.5);
  const int64_t positions = at_most(x[2]) + 2;
  const Shape table = looked_up ? Shape{positions, pairs} : Shape{x[0], x[2], pairs};
  s.parameter(s.x.dtype, table, around_zero(1));
  s.parameter(s.x.dtype, table, around_zero(1));
  if (looked_up) s.parameter(DType::i64, {x[0], x[2]}, {0, positions - 1.0});
  return s.gives(x, around_zero(2 * s.x.bounds.magnitude()));
}

bool fourier(Step& s) {
  Shape shape = s.x.shape;
  const int64_t axis = s.between(1, s.x.rank() - 2);
  if (shape.back() > 2) return false;
  const int64_t terms = shape[axis];
  if (s.chance(0.4)) {
    shape[axis] = s.between(2, 8);
    s.scalar(DType::i64, shape[axis]);
  } else if (s.opset >= 20) {
    s.omit();
  }
  if (s.opset >= 20) {
    s.scalar(DType::i64, axis);
  } else {
    s.set("axis", axis);
  }
  if (!s.flag("inverse", 0.3) && shape.back() == 1 && s.flag("onesided", 0.4)) {
    shape[axis] = shape[axis] / 2 + 1;
  }
  shape.back() = 2;
  return s.gives(shape, summed(around_zero(2 * s.x.bounds.magnitude()), terms));
}

bool short_time_fourier(Step& s) {
  const Shape& x = s.x.shape;
  if (x[1] < 2 || x[2] > 2) return false;
  const int64_t frame = s.between(2, std::min<int64_t>(x[1], 8));
  const int64_t hop = s.between(1, 3);
  const bool onesided = x[2] == 1 && s.chance(0.5);
  s.set("onesided", onesided);
  s.scalar(DType::i64, hop);
  if (s.chance(0.5)) {
    s.parameter(s.x.dtype, {frame}, kUnit);
  } else {
    s.omit();
  }
  s.scalar(DType::i64, frame);
  return s.gives({x[0], (x[1] - frame) / hop + 1, onesided ? frame / 2 + 1 : frame, 2},
                 summed(around_zero(2 * s.x.bounds.magnitude()), frame));
}

constexpr Bounds kTame = around_zero(100);

constexpr Operator kLayerOperators[] = {
    {"BatchNormalization", {batch_norm, 2, 5, false}, kReal, kFloats, 13, 4},
    {"GroupNormalization", {channel_norm, 3, 5, false}, kSingle, kFloats, 21, 3, nullptr, kTame},
    {"InstanceNormalization", {channel_norm, 3, 5, false}, kSingle, kFloats, 13, 2, nullptr, kTame},
    {"LayerNormalization", {layer_norm, 1, 5, false}, kReal, kFloats, 17, 3, nullptr, kTame},
    {"RMSNormalization", {layer_norm, 1, 5, false}, kReal, kFloats, 23, 4, nullptr, kTame},
    {"LpNormalization", {lp_norm, 1, 5, false}, kReal, kFloats},
    {"MeanVarianceNormalization",
     {standardize, 1, 5, false, false},
     kF32,
     kF32,
     13,
     3,
     nullptr,
     kTame},
    {"LRN", {local_response, 4, 4, false}, kSingle, kFloats, 13, 2, nullptr, kTame},
    {"GRU", {recur, 3, 3, false}, kSingle, kFloats, 13, 2, nullptr, around_zero(16)},
    {"LSTM", {recur, 3, 3, false}, kSingle, kFloats, 13, 2, nullptr, around_zero(16)},
    {"RNN", {recur, 3, 3, false}, kSingle, kFloats, 13, 2, nullptr, around_zero(16)},
    {"Attention", {attend, 3, 4, false}, kSingle, kFloats, 23, 10, nullptr, around_zero(16)},
    {"RotaryEmbedding", {rotate, 4, 4, false}, kSingle, kSingle | kBf16, 23, 6},
    {"DFT", {fourier, 3, 4, false, false}, kF32 | kF64, kFloats, 17, 4},
    {"STFT", {short_time_fourier, 3, 3, false, false}, kF32 | kF64, kFloats, 17, 4},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace ulpine::generation
