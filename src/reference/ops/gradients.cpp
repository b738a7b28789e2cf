#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/function_rule.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/own.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/reductions.h"
#include "reference/ops/sums/softmax.h"

namespace ulpine {
namespace {

using In = const Block&;
using C = Coefficients;

// The derivative of a function of one operand. It is NaN where there is none.
struct Slope {
  std::string_view op;
  Block (*value)(In x, C);
  // In units of u, for those that frameworks work out from the rounded result, as in 1 - y².
  double absolute = 0;
  int power = 1;  // the highest power of x in the usual formula, which may overflow
};

Block only(In defined, In slope) { return select(defined, slope, NAN); }
Block bell(In x) { return (2 * std::numbers::inv_sqrtpi) * exp(-x * x); }

Block sigmoid_slope(In x) {
  const Block small = exp(-abs(x));
  return small / ((1 + small) * (1 + small));
}

// `left` below zero and `right` above it.
Block kinked(In x, In left, double right) {
  return select(x > 0, right, only((x < 0) | ((x == 0) & (left == right)), left));
}

// `inside` where the ramp rises, and 0 and `above` on either side.
Block ramped(In x, C c, In inside, double above) {
  const Block line = c.alpha * x + c.beta;
  return select(line < 0, 0, select(line > 1, above, only((line > 0) & (line < 1), inside)));
}

Block gelu_slope(In x, C) {
  const Block scaled = x * (1 / std::numbers::sqrt2);
  return 0.5 * (each(-scaled, std::erfc) + scaled * bell(scaled));
}

Block gelu_by_tanh_slope(In x, C) {
  constexpr double kGain = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Block gate = kGain * (x + 0.044715 * x * x * x);
  return sigmoid(gate) + x * sigmoid_slope(gate) * kGain * (1 + (3 * 0.044715) * x * x);
}

Block mish_slope(In x, C) {
  const Block softplus = max(x, 0) + log1p(exp(-abs(x)));
  return tanh(softplus) + 4 * x * sigmoid_slope(2 * softplus) * sigmoid(x);
}

constexpr Slope kSlopeOfGeluByTanh{"Gelu", gelu_by_tanh_slope, 4, 3};

constexpr auto kSlopes = std::to_array<Slope>({
    {"Abs", [](In x, C) { return kinked(x, -1, 1); }},
    {"Neg", [](In, C) { return Block(-1); }},
    {"Relu", [](In x, C) { return kinked(x, 0, 1); }},
    {"LeakyRelu", [](In x, C c) { return kinked(x, c.alpha, 1); }},
    {"Elu", [](In x, C c) { return kinked(x, c.alpha * exp(min(x, 0)), 1); }, 1},
    {"Selu", [](In x, C c) { return c.beta * kinked(x, c.alpha * exp(min(x, 0)), 1); }, 2},
    {"Celu", [](In x, C c) { return kinked(x, exp(min(x, 0) / c.alpha), 1); }, 1},
    {"Softplus", [](In x, C) { return sigmoid(x); }, 1},
    {"Softsign", [](In x, C) { return 1 / ((1 + abs(x)) * (1 + abs(x))); }, 1, 2},
    {"Sigmoid", [](In x, C) { return sigmoid_slope(x); }, 1},
    {"LogSigmoid", [](In x, C) { return sigmoid(-x); }, 1},
    {"Tanh", [](In x, C) { return 4 * sigmoid_slope(2 * x); }, 3},
    {"Gelu", gelu_slope, 2, 2},
    {"Swish",
     [](In x, C c) { return sigmoid(c.alpha * x) + c.alpha * x * sigmoid_slope(c.alpha * x); }, 4},
    {"Mish", mish_slope, 4},
    {"HardSigmoid", [](In x, C c) { return ramped(x, c, c.alpha, 0); }},
    {"HardSwish", [](In x, C c) { return ramped(x, c, (2 * x + 3) / 6, 1); }, 1},
    {"Exp", [](In x, C) { return exp(x); }},
    {"Expm1", [](In x, C) { return exp(x); }, 1},
    {"Log", [](In x, C) { return only(x > 0, 1 / x); }},
    {"Log1p", [](In x, C) { return only(x > -1, 1 / (1 + x)); }},
    {"Sqrt", [](In x, C) { return only(x > 0, 0.5 / sqrt(x)); }},
    {"Rsqrt", [](In x, C) { return only(x > 0, -0.5 / (x * sqrt(x))); }},
    {"Reciprocal", [](In x, C) { return only(x != 0, -1 / (x * x)); }, 0, 2},
    {"Erf", [](In x, C) { return bell(x); }, 0, 2},
    {"Erfc", [](In x, C) { return -bell(x); }, 0, 2},
    {"Sin", [](In x, C) { return each(x, std::cos); }, 0.5},
    {"Cos", [](In x, C) { return -each(x, std::sin); }, 0.5},
    {"Tan", [](In x, C) { return 1 / (each(x, std::cos) * each(x, std::cos)); }},
    {"Asin", [](In x, C) { return only(abs(x) < 1, 1 / sqrt((1 - x) * (1 + x))); }},
    {"Acos", [](In x, C) { return only(abs(x) < 1, -1 / sqrt((1 - x) * (1 + x))); }},
    {"Atan", [](In x, C) { return 1 / (1 + x * x); }, 0, 2},
    {"Sinh", [](In x, C) { return each(x, std::cosh); }},
    {"Cosh", [](In x, C) { return each(x, std::sinh); }, 0.5},
    {"Asinh", [](In x, C) { return 1 / sqrt(1 + x * x); }, 0, 2},
    {"Acosh", [](In x, C) { return only(x > 1, 1 / sqrt((x - 1) * (x + 1))); }, 0, 2},
    {"Atanh", [](In x, C) { return only(abs(x) < 1, 1 / ((1 - x) * (1 + x))); }},
});

constexpr auto kNormalisations = std::to_array<std::string_view>(
    {"BatchNormalization", "GroupNormalization", "InstanceNormalization", "LayerNormalization",
     "RMSNormalization"});

Coefficients coefficients_of(const Call& call, std::string_view op) {
  const auto functions = activation_functions();
  const auto function = std::ranges::find(functions, op, &Function::op);
  if (function == functions.end()) return {};
  Coefficients with = function->defaults;
  if (const auto* alpha = call.node.find<float>(function->alpha_name)) with.alpha = *alpha;
  if (const auto* beta = call.node.find<float>(function->beta_name)) with.beta = *beta;
  return with;
}

// Autodiff rounds at each of several steps, the first of which acts as a rounding of x.
void slope_noise(const Slope& slope, Coefficients with, Noise& n) {
  const Operand& x = n.x[0];
  const Block here = slope.value(x.value, with);
  const auto change = [&](In by) {
    return max(abs(slope.value(x.value + by, with) - here),
               abs(slope.value(x.value - by, with) - here));
  };
  const Block moved = change(n.format.unit * x.value);
  const Block own = 3 * abs(here) + slope.absolute * std::max(std::abs(with.alpha), 1.0);
  n.sigma = abs(n.x[1].value) * (own + (moved + n.format.least_noise) / n.format.unit);
  n.shared = 0.5 * n.y.value;
  if (any(x.spread)) n.reach = abs(n.x[1].value) * change(kReach * x.spread);
  const Block unknown = !(is_finite(moved) & is_finite(x.value));
  n.sigma = select(unknown, 0, *n.sigma);
  n.doubt(unknown, kUnspecified);
  if (slope.power > 1) {
    n.doubt(abs(x.value) >= 0.9 * std::pow(n.format.overflow, 1.0 / slope.power), kOverflow);
  }
}

Value pointwise_gradient(Call& call, const Slope& slope) {
  const Coefficients with = coefficients_of(call, slope.op);
  return elementwise(call.context, call[0].dtype, {call[0], call[1]},
                     {[&](std::span<const Block> in) { return in[1] * slope.value(in[0], with); },
                      [&](Noise& n) { slope_noise(slope, with, n); }});
}

// `y` is the softmax.
Value through_softmax(Context& context, const Value& y, const Value& dy, int64_t axis) {
  const Value mean = reduce_sum(context, multiply(context, y, dy), {&axis, 1});
  return subtract(context, multiply(context, y, dy), multiply(context, y, mean));
}

Value softmax_gradient(Call& call, bool logarithmic) {
  Context& context = call.context;
  const Value& dy = call[1];
  const int64_t axis = resolve_axis(call.int_attribute("axis", -1), dy.rank());
  if (logarithmic) {
    const Value shares = apply_function(context, "Exp", log_softmax(context, call[0], axis));
    return subtract(context, dy, multiply(context, shares, reduce_sum(context, dy, {&axis, 1})));
  }
  return through_softmax(context, softmax(context, call[0], axis), dy, axis);
}

Value deviation_of(Call& call, const Value& variance) {
  const Value epsilon = constant(variance.dtype, call.float_attribute("epsilon", 1e-5F));
  return apply_function(call.context, "Sqrt", add(call.context, variance, epsilon));
}

// Through x / sqrt(mean(x²) + epsilon) over the axes from `first` on, after centring x if asked.
Value through_normalising(Call& call, Value x, Value dy, int64_t first, bool centres) {
  Context& context = call.context;
  const std::vector<int64_t> axes = axis_range(first, x.rank());
  if (centres) {
    x = subtract(context, x, reduce_mean(context, x, axes));
    dy = subtract(context, dy, reduce_mean(context, dy, axes));
  }
  const Value deviation = deviation_of(call, reduce_mean(context, multiply(context, x, x), axes));
  const Value y = divide(context, x, deviation);
  const Value along = reduce_mean(context, multiply(context, y, dy), axes);
  return divide(context, subtract(context, dy, multiply(context, y, along)), deviation);
}

// The operands are x, dy, the scale, and what else the operator takes.
Value normalisation_gradient(Call& call, std::string_view op) {
  Context& context = call.context;
  const Value& x = call[0];
  if (op == "LayerNormalization" || op == "RMSNormalization") {
    broadcast_strides(call[2].shape(), x.shape());
    return through_normalising(call, x, multiply(context, call[1], call[2]),
                               resolve_axis(call.int_attribute("axis", -1), x.rank()),
                               op == "LayerNormalization");
  }
  if (x.rank() < 2) refuse("x has no channels");
  const int64_t channels = x.shape()[1];
  const auto by_channel = [&](size_t operand) {
    expect_shape(call, operand, {channels});
    Shape shape(x.rank() - 1, 1);
    shape[0] = channels;
    return reshape(call[operand], shape);
  };
  const Value dy = multiply(context, call[1], by_channel(2));
  if (op == "BatchNormalization") return divide(context, dy, deviation_of(call, by_channel(5)));
  const int64_t groups =
      op == "GroupNormalization" ? call.required<int64_t>("num_groups") : channels;
  if (groups < 1 || channels % groups != 0)
    refuse("{} channels are not {} groups", channels, groups);
  const Shape grouped = {x.shape()[0], groups,
                         x.size() / std::max<int64_t>(x.shape()[0] * groups, 1)};
  return reshape(through_normalising(call, reshape(x, grouped), reshape(dy, grouped), 2, true),
                 x.shape());
}

Value causal_mask(DType dtype, int64_t queries, int64_t keys) {
  std::vector<double> mask(queries * keys);
  for (int64_t i = 0; i < queries * keys; ++i) mask[i] = i % keys > i / keys ? -HUGE_VAL : 0;
  return constant(dtype, {queries, keys}, mask);
}

// The operands are Q, dy, K and V.
Value attention_gradient(Call& call, int64_t varied) {
  Context& context = call.context;
  const Value &q = call[0], &dy = call[1], &k = call[2], &v = call[3];
  if (call.has(4) || q.rank() != 4 || k.rank() != 4 || v.rank() != 4 ||
      k.shape()[1] != q.shape()[1])
    refuse("it takes only Q, K and V, with four axes and equally many heads");
  expect_shape(call, 1, {q.shape()[0], q.shape()[1], q.shape()[2], v.shape()[3]});
  const auto* given = call.node.find<float>("scale");
  const double factor =
      given != nullptr ? *given : 1 / std::sqrt(static_cast<double>(q.shape()[3]));
  const auto flipped = [](const Value& x) {
    return transpose(x, std::array<int64_t, 4>{0, 1, 3, 2});
  };
  Value scores = scale(context, matmul_transposed(context, q, k), factor);
  if (call.flag("is_causal"))
    scores = add(context, scores, causal_mask(q.dtype, q.shape()[2], k.shape()[2]));
  const Value shares = softmax(context, scores, 3);
  if (varied == 2) return matmul(context, flipped(shares), dy);
  const Value of_scores = scale(
      context, through_softmax(context, shares, matmul_transposed(context, dy, v), 3), factor);
  return varied == 0 ? matmul(context, of_scores, k) : matmul(context, flipped(of_scores), q);
}

Value gradient(Call& call) {
  const auto& op = call.required<std::string>("op");
  const int64_t varied = call.int_attribute("wrt", 0);
  if (op == "Attention") return attention_gradient(call, varied);
  if (varied != 0) refuse("wrt is {}, but only Attention has more gradients than one", varied);
  expect_shape(call, 1, call[0].shape());
  if (std::ranges::count(kNormalisations, op) > 0) return normalisation_gradient(call, op);
  if (call.has(2)) refuse("{} takes one operand", op);
  if (op == "Softmax" || op == "LogSoftmax") return softmax_gradient(call, op == "LogSoftmax");
  if (op == "LogCumSumExp") return log_cum_sum_exp_gradient(call);
  const std::string form = call.string_attribute("approximate", "none");
  if (op == "Gelu" && form == "tanh") return pointwise_gradient(call, kSlopeOfGeluByTanh);
  if (form != "none") refuse("approximate is \"{}\", not none or tanh", form);
  const auto* slope = std::ranges::find(kSlopes, op, &Slope::op);
  if (slope == kSlopes.end()) {
    refuse("its op is \"{}\", and none of {}", op, fmt::join(differentiable_operators(), ", "));
  }
  return pointwise_gradient(call, *slope);
}

}  // namespace

std::vector<std::string_view> differentiable_operators() {
  std::vector<std::string_view> names = {"Softmax", "LogSoftmax", "LogCumSumExp", "Attention"};
  names.insert(names.end(), kNormalisations.begin(), kNormalisations.end());
  for (const Slope& slope : kSlopes) names.push_back(slope.op);
  std::ranges::sort(names);
  return names;
}

void add_gradient_kernels(KernelTable& table) { table.add(own_kernel_name("Gradient"), gradient); }

}  // namespace ulpine
