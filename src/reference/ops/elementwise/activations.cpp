#include <cmath>
#include <numbers>

#include "reference/engine/integers.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/function_rule.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

using In = const Block&;

Block softplus(In x) { return max(x, 0) + log1p(exp(-abs(x))); }
Block unit_ramp(In x, Coefficients c) { return min(max(c.alpha * x + c.beta, 0), 1); }

Block ramp_error(In x, Coefficients c) {
  const Block line = c.alpha * x + c.beta;
  const Block near = (line > -0.01) & (line < 1.01);
  return select(near, 0.6 * (abs(c.alpha * x) + std::abs(c.beta)), 0);
}

Block gelu(In x, Coefficients) {
  const Block scaled = x * (1 / std::numbers::sqrt2);
  // 1 + erf cancels in the tail.
  if (any(x < -4)) return 0.5 * x * select(x < -4, each(-scaled, std::erfc), 1 + erf(scaled));
  return 0.5 * x * (1 + erf(scaled));
}

Block gelu_by_tanh(In x, Coefficients) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid((2 * kSlope) * (x + 0.044715 * x * x * x));
}

// Backends build these from max, min or a comparison, each with its own way with NaN.
void branches(Noise& n) { n.doubt(is_nan(n.x[0].value), kNanOperand); }

void exact_when_positive(Noise& n) {
  branches(n);
  n.sigma = select(n.x[0].low() >= 0, 0, *n.sigma);
}

// x times a gate: the gate's error is absolute, and the formula gives NaN where the limit is 0.
Block gate_error(In x, In, Coefficients) { return abs(x); }
void gated(Noise& n) { n.doubt(is_inf(n.x[0].value) & is_nan(n.y.value), kNanOperand); }

// The bodies that ONNX gives for these have float32 constants, even for float64 tensors.
void gated_with_constants(Noise& n) {
  gated(n);
  if (n.format.unit < 0x1p-24)
    n.sigma = *n.sigma + min(abs(n.x[0].value), 4) * (0x1p-25 / n.format.unit);
}

// exp(x) - 1 cancels near 0.
Block negative_side(In x, double size) { return (x < 0) * std::abs(size); }

constexpr Function kGelu{
    .op = "Gelu", .value = gelu, .absolute = gate_error, .adjust = gated, .has_tail = true};
constexpr Function kGeluByTanh{.op = "Gelu",
                               .value = gelu_by_tanh,
                               .absolute = gate_error,
                               .adjust = gated_with_constants,
                               .has_tail = true};

constexpr auto kActivations = std::to_array<Function>({
    {.op = "Relu",
     .value = [](In x, Coefficients) { return max(x, 0); },
     .relative = 0,
     .adjust = branches},
    {.op = "LeakyRelu",
     .value = [](In x, Coefficients c) { return select(x < 0, c.alpha * x, x); },
     .relative = 0.6,
     .adjust = exact_when_positive,
     .defaults = {0.01F}},
    // Computed as 1 / (1 + exp(-x)) or through tanh, so the error is absolute near 0.
    {.op = "Sigmoid",
     .value = [](In x, Coefficients) { return sigmoid(x); },
     .absolute = [](In, In, Coefficients) { return Block(1); },
     .has_tail = true,
     .most = 1},
    {.op = "Softplus",
     .value = [](In x, Coefficients) { return softplus(x); },
     .absolute = [](In, In, Coefficients) { return Block(1); },
     .has_tail = true},
    {.op = "Softsign",
     .value = [](In x, Coefficients) { return x / (1 + abs(x)); },
     .adjust = gated},
    {.op = "Elu",
     .value = [](In x, Coefficients c) { return select(x < 0, c.alpha * expm1(min(x, 0)), x); },
     .absolute = [](In x, In, Coefficients c) { return negative_side(x, c.alpha); },
     .adjust = branches,
     .has_tail = true,
     .defaults = {1}},
    {.op = "Selu",
     .value = [](In x,
                 Coefficients c) { return c.beta * select(x < 0, c.alpha * expm1(min(x, 0)), x); },
     .absolute = [](In x, In, Coefficients c) { return negative_side(x, c.alpha * c.beta); },
     .adjust = branches,
     .has_tail = true,
     .beta_name = "gamma",
     .defaults = {1.67326319217681884765625, 1.05070102214813232421875}},
    {.op = "Celu",
     .value = [](In x, Coefficients c) { return max(x, 0) + min(c.alpha * expm1(x / c.alpha), 0); },
     .absolute =
         [](In x, In y, Coefficients c) {
           return (x <= std::abs(c.alpha) * 1e-3) * std::abs(c.alpha) +
                  (c.alpha < 0 ? abs(min(x, 0) * y / c.alpha) : Block(0));
         },
     .adjust = branches,
     .defaults = {1}},
    {.op = "HardSigmoid",
     .value = unit_ramp,
     .relative = 0.6,
     .absolute = [](In x, In, Coefficients c) { return ramp_error(x, c); },
     .adjust = branches,
     .defaults = {0.2F, 0.5}},
    {.op = "HardSwish",
     .value = [](In x, Coefficients c) { return x * unit_ramp(x, c); },
     .absolute = [](In x, In, Coefficients c) { return abs(x) * ramp_error(x, c); },
     .adjust = gated_with_constants,
     .defaults = {1.0 / 6, 0.5}},
    {.op = "Swish",
     .value = [](In x, Coefficients c) { return x * sigmoid(c.alpha * x); },
     .absolute = gate_error,
     .adjust = gated,
     .has_tail = true,
     .defaults = {1}},
    {.op = "Mish",
     .value = [](In x, Coefficients) { return x * tanh(softplus(x)); },
     .absolute = gate_error,
     .adjust = gated,
     .has_tail = true},
});

Value gelu_kernel(Call& call) {
  const std::string form = call.string_attribute("approximate", "none");
  if (form != "none" && form != "tanh") refuse("approximate is \"{}\", not none or tanh", form);
  return apply_function(call.context, form == "tanh" ? kGeluByTanh : kGelu, call[0], {});
}

Value prelu(Call& call) {
  const Value& x = call[0];
  broadcast_strides(call[1].shape(), x.shape());
  if (!is_float(x.dtype)) {
    return integerwise(x.dtype, x, call[1], [](Wide a, Wide slope) {
      return a < 0 ? checked_product(a, slope) : IntegerResult(a);
    });
  }
  const auto value = [](std::span<const Block> in) {
    return select(in[0] < 0, in[0] * in[1], in[0]);
  };
  return elementwise(call.context, x.dtype, {x, call[1]},
                     {value, [](Noise& n) {
                        n.sigma = 0.6 * abs(n.y.value);
                        n.shared = 0.3 * n.y.value;
                        n.reach = select(n.x[0].near_zero(),
                                         kReach * n.x[0].spread * max(n.x[1].magnitude(), 1), 0);
                        exact_when_positive(n);
                        n.doubt(!is_finite(n.x[1].value), kNanOperand);
                      }});
}

}  // namespace

std::span<const Function> activation_functions() { return kActivations; }

void add_activation_kernels(KernelTable& table) {
  for (const Function& function : kActivations) {
    table.add_in_place(std::string(function.op), [&function](Call& call) {
      Coefficients with = function.defaults;
      if (const auto* alpha = call.node.find<float>(function.alpha_name)) with.alpha = *alpha;
      if (const auto* beta = call.node.find<float>(function.beta_name)) with.beta = *beta;
      return apply_function(call.context, function, call[0], with);
    });
  }
  table.add_in_place("Gelu", gelu_kernel);
  table.add("PRelu", prelu);
}

}  // namespace ulpine
