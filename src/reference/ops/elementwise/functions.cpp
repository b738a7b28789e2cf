#include "reference/ops/elementwise/functions.h"

#include <cmath>

#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/function_rule.h"
#include "reference/ops/families.h"
#include "reference/platform.h"

namespace ulpine {
namespace {

template <Block (*kFunction)(const Block&)>
Block vector_form(const Block& x, Coefficients) {
  return kFunction(x);
}

template <double (*kFunction)(double)>
Block scalar_form(const Block& x, Coefficients) {
  return each(x, kFunction);
}

// Reducing the argument of exp() rounds it, and that becomes a relative error.
Block exponent_error(const Block& x, const Block& y, Coefficients) {
  return 0.5 * min(abs(x), 800) * abs(y);
}

// Taking away multiples of pi leaves an absolute error, which shows near the zeros.
Block period_error(const Block& x, const Block&, Coefficients) { return 0.5 * min(abs(x), 1); }

void doubt_near(Noise& n, const Block& distance) {
  n.doubt((abs(distance) <= 2 * kReach * n.x[0].spread) & (n.x[0].spread > 0), kPole);
}

void edge_at_zero(Noise& n) { doubt_near(n, n.x[0].value); }
void edge_at_one(Noise& n) { doubt_near(n, abs(n.x[0].value) - 1); }

// Probes a whole period apart would see no change.
void periodic(Noise& n) {
  if (n.reach) n.reach = *n.reach + 4 * (kReach * n.x[0].spread > 1);
}

void root_noise(Noise& n) {
  const Block scaled = n.y.value * 256;
  const Block exact = n.x[0].noiseless() & (scaled == trunc(scaled)) & n.representable(n.y.value);
  if (n.rules.has(Rule::exact_arithmetic) && !n.leeway.allows(kApproximateRoot))
    n.sigma = select(exact, 0, *n.sigma);
  n.shared = 0;
}

void square_root(Noise& n) {
  edge_at_zero(n);
  root_noise(n);
}

// As in a distance that is clamped first. No backend passes the edge, so it is only a kink.
constexpr Function kRootOfNoNegative{
    .op = "Sqrt",
    .value = [](const Block& x, Coefficients) { return sqrt(select(x < 0, 0, x)); },
    .relative = 0.6,
    .adjust = root_noise,
    .most = HUGE_VAL};

// 16-bit kernels work in float32, so these units are never coarser than its own.
void add_absolute_error(Noise& n, double units) {
  if (!n.rules.has(Rule::function_error) || !n.leeway.allows(kAbsoluteTail)) return;
  n.sigma = *n.sigma + (n.x[0].value != 0) * (units * std::min(1.0, 0x1p-24 / n.format.unit));
}

// Compilers expand these into exp or log, which cancels near 0.
void cancels_near_zero(Noise& n) { add_absolute_error(n, 1); }

void inverse_tanh(Noise& n) {
  cancels_near_zero(n);
  edge_at_one(n);
}

// The common cheap form is 1 - p(x) exp(-x²), whose error is absolute.
void error_function(Noise& n) { add_absolute_error(n, n.format.narrow() ? 3 : 1.5); }

// Rounding x / (pi / 2) down takes a small negative x to the far end of a quarter turn.
void sine(Noise& n) {
  periodic(n);
  cancels_near_zero(n);
}

constexpr auto kFunctions = std::to_array<Function>({
    {.op = "Exp", .value = vector_form<exp>, .absolute = exponent_error, .most = HUGE_VAL},
    {.op = "Log", .value = vector_form<log>, .adjust = edge_at_zero},
    {.op = "Sqrt",
     .value = vector_form<sqrt>,
     .relative = 0.6,
     .adjust = square_root,
     .most = HUGE_VAL},
    {.op = "Erf", .value = vector_form<erf>, .adjust = error_function, .least = -1, .most = 1},
    {.op = "Tanh", .value = vector_form<tanh>, .adjust = cancels_near_zero, .least = -1, .most = 1},
    {.op = "Sin", .value = scalar_form<std::sin>, .absolute = period_error, .adjust = sine},
    {.op = "Cos", .value = scalar_form<std::cos>, .absolute = period_error, .adjust = periodic},
    {.op = "Tan",
     .value = scalar_form<std::tan>,
     .absolute = [](const Block& x, const Block& y,
                    Coefficients) { return period_error(x, y, {}) * (1 + y * y); },
     .adjust = [](Noise& n) { doubt_near(n, each(n.x[0].value, std::cos)); }},
    {.op = "Asin", .value = scalar_form<std::asin>, .adjust = edge_at_one},
    {.op = "Acos", .value = scalar_form<std::acos>, .adjust = edge_at_one},
    {.op = "Atan", .value = scalar_form<std::atan>},
    {.op = "Sinh",
     .value = scalar_form<std::sinh>,
     .absolute = exponent_error,
     .adjust = cancels_near_zero},
    {.op = "Cosh", .value = scalar_form<std::cosh>, .absolute = exponent_error},
    {.op = "Asinh", .value = scalar_form<std::asinh>, .adjust = cancels_near_zero},
    {.op = "Acosh", .value = scalar_form<std::acosh>, .adjust = edge_at_one},
    {.op = "Atanh", .value = scalar_form<std::atanh>, .adjust = inverse_tanh},
});

void function_noise(const Function& function, Coefficients with, Noise& n) {
  const Operand& x = n.x[0];
  const Block& y = n.y.value;
  if (function.relative != 0) {
    const bool generous = n.rules.has(Rule::function_error);
    const double most = !generous ? 0.6 : n.format.narrow() ? 1 : function.relative;
    const double relative = std::min(function.relative, most);
    Block absolute =
        generous && function.absolute != nullptr ? function.absolute(x.value, y, with) : Block(0);
    if (function.has_tail && !n.leeway.allows(kAbsoluteTail)) {
      // What is left is the error of an exponent, which may hold the operand's square.
      absolute = min(absolute, (1 + x.value * x.value) * abs(y));
    }
    n.sigma = relative * abs(y) + absolute;
    n.shared = 0.5 * (std::min(relative, 1.0) * y + sign(y) * absolute);
  }
  if (any(x.spread)) {
    n.reach = max(abs(function.value(x.low(), with) - y), abs(function.value(x.high(), with) - y));
  }
  if (function.least < function.most) {
    n.least = function.least;
    n.most = function.most;
  }
  if (function.adjust != nullptr) function.adjust(n);
  allow_documented_error(n, function.op, x.value);
}

const Function* find_function(std::string_view op) {
  for (const std::span<const Function> family :
       {std::span<const Function>(kFunctions), activation_functions()}) {
    const auto found = std::ranges::find(family, op, &Function::op);
    if (found != family.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

Value apply_function(Context& context, const Function& function, const Value& x,
                     Coefficients with) {
  if (!is_float(x.dtype)) {
    if (function.op == "Relu") return maximum(context, x, constant(x.dtype, 0));
    return cast(context, apply_function(context, function, cast(context, x, DType::f32), with),
                x.dtype);
  }
  const Function& rule =
      function.op == "Sqrt" && x.is_never_negative ? kRootOfNoNegative : function;
  Value y =
      elementwise(context, x.dtype, {x},
                  {.value = [&](std::span<const Block> in) { return rule.value(in[0], with); },
                   .noise = [&](Noise& n) { function_noise(rule, with, n); }});
  y.is_never_negative = function.op == "Relu";
  return y;
}

Value apply_function(Context& context, std::string_view op, const Value& x,
                     std::optional<double> alpha, std::optional<double> beta) {
  const Function* function = find_function(op);
  if (function == nullptr) refuse("there is no function \"{}\"", op);
  return apply_function(
      context, *function, x,
      {alpha.value_or(function->defaults.alpha), beta.value_or(function->defaults.beta)});
}

void add_function_kernels(KernelTable& table) {
  for (const Function& function : kFunctions) {
    table.add_in_place(std::string(function.op), [&function](Call& call) {
      return apply_function(call.context, function, call[0], {});
    });
  }
}

}  // namespace ulpine
