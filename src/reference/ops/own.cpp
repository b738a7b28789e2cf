#include "reference/ops/own.h"

#include <cmath>

#include "frontends/onnx/schemas/own_operators.h"
#include "reference/engine/shapes.h"
#include "reference/ops/delegate.h"
#include "reference/ops/elementwise/function_rule.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"

namespace ulpine {
namespace {

using In = const Block&;

Block one(In, In, Coefficients) { return 1; }

template <int kEdge>
void pole_at(Noise& n) {
  const Operand& x = n.x[0];
  n.doubt((abs(x.value - kEdge) <= 2 * kReach * x.spread) & (x.spread > 0), kPole);
}

constexpr auto kOwnFunctions = std::to_array<Function>({
    {.op = "Expm1",
     .value = [](In x, Coefficients) { return expm1(x); },
     .absolute = [](In x, In y, Coefficients) { return 0.5 * min(abs(x), 800) * abs(y); }},
    {.op = "Log1p", .value = [](In x, Coefficients) { return log1p(x); }, .adjust = pole_at<-1>},
    {.op = "Rsqrt", .value = [](In x, Coefficients) { return 1 / sqrt(x); }, .adjust = pole_at<0>},
    // These two may be computed as 1 - erf(x) and as log(sigmoid(x)).
    {.op = "Erfc", .value = [](In x, Coefficients) { return each(x, std::erfc); }, .absolute = one},
    {.op = "LogSigmoid",
     .value = [](In x, Coefficients) { return min(x, 0) - log1p(exp(-abs(x))); },
     .absolute = one},
});

double floor_quotient(double x, double y) {
  const double whole = std::floor(x / y);
  if (!(std::abs(whole) < 0x1p53) || std::isinf(y)) return whole;
  // The division may have rounded up to a whole number.
  const double rest = std::fma(-whole, y, x);
  return rest != 0 && (rest < 0) != (y < 0) ? whole - 1 : whole;
}

// Some round the quotient before they take its floor, so either side of a near step is right.
void floor_division_noise(Noise& n) {
  const Block quotient = n.x[0].value / n.x[1].value;
  const Block spread = (n.x[0].spread + abs(quotient) * n.x[1].spread) / abs(n.x[1].value);
  const Block slack = kReach * spread + 2 * n.format.unit * abs(quotient) +
                      (quotient != 0) * n.format.stored.smallest_normal;
  const Block large = abs(quotient) * n.format.unit > 0.125;
  n.sigma = select(large, abs(quotient), 0);
  n.low = select(large, 0, floor(quotient - slack));
  n.high = select(large, 0, floor(quotient + slack));
  n.middle = n.y.value;
  n.doubt(n.x[1].near_zero(), kPole);
  n.doubt(!(is_finite(n.x[0].value) & is_finite(n.x[1].value)), kNanOperand);
}

Value floor_division(Call& call) {
  return elementwise(call.context, call[0].dtype, {call[0], call[1]},
                     {[](std::span<const Block> in) { return each(in[0], in[1], floor_quotient); },
                      floor_division_noise});
}

double log_add_exp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
}

// The elements along the axis, in the order of the sum.
struct ScannedLine {
  int64_t first, step, length;

  int64_t operator[](int64_t i) const { return first + i * step; }
};

std::vector<ScannedLine> lines_of(const Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t axis = resolve_axis(call.int_attribute("axis", -1), std::ssize(shape));
  const int64_t length = shape[axis];
  const int64_t inner = extent(shape, axis + 1, std::ssize(shape));
  const bool reverse = call.flag("reverse");
  std::vector<ScannedLine> lines;
  for (int64_t i = 0; length != 0 && i < extent(shape, 0, axis) * inner; ++i) {
    const int64_t first = (i / inner * length + (reverse ? length - 1 : 0)) * inner + i % inner;
    lines.push_back({first, reverse ? -inner : inner, length});
  }
  return lines;
}

Tensor log_prefix_sums(const Tensor& x, std::span<const ScannedLine> lines) {
  Tensor y(DType::f64, x.shape());
  for (const ScannedLine& line : lines) {
    double sum = -HUGE_VAL;
    for (int64_t i = 0; i < line.length; ++i) {
      y.data<double>()[line[i]] = sum = log_add_exp(sum, x.data<double>()[line[i]]);
    }
  }
  return y;
}

Value with_line_doubts(Value y, const Value& x, std::span<const ScannedLine> lines) {
  const Tensor flags(DType::u8, x.shape());
  for (const ScannedLine& line : lines) {
    const uint8_t doubts = joint_doubts(x, line.first, line.length, line.step);
    for (int64_t i = 0; i < line.length; ++i) flags.data<uint8_t>()[line[i]] = doubts;
  }
  return with_doubts(std::move(y), flags);
}

// The most that the roundings of the steps add up to, in units of u. Small terms may all be lost
// in the same direction, so they do not average out.
Tensor prefix_errors(const Tensor& sums, std::span<const ScannedLine> lines) {
  const double* y = sums.data<double>();
  Tensor errors(DType::f64, sums.shape());
  for (const ScannedLine& line : lines) {
    double error = 0;
    for (int64_t i = 0; i < line.length; ++i) {
      const double inherited = i == 0 ? 0 : error * std::exp(y[line[i - 1]] - y[line[i]]);
      error = std::isfinite(y[line[i]]) ? inherited + 0.4 * std::abs(y[line[i]]) + 1 : 0;
      errors.data<double>()[line[i]] = error;
    }
  }
  return errors;
}

Value log_cum_sum_exp(Call& call) {
  const Value x = held_as_doubles(call.context, call[0]);
  const std::vector<ScannedLine> lines = lines_of(call);
  Value y(x.dtype, {});
  for (const Tensor& lane : x.lanes) y.lanes.push_back(log_prefix_sums(lane, lines));
  if (call.context.shadows == 0) return y;
  return with_rounding(call.context, with_line_doubts(y, x, lines),
                       prefix_errors(y.reference(), lines));
}

// dx[i] is the sum over j >= i of dy[j] * exp(x[i] - y[j]).
Tensor carried_back(const Tensor& terms, const Tensor& dy, std::span<const ScannedLine> lines) {
  const Tensor sums = log_prefix_sums(terms, lines);
  const double* x = terms.data<double>();
  const double* y = sums.data<double>();
  Tensor dx(DType::f64, terms.shape());
  for (const ScannedLine& line : lines) {
    double carried = 0;
    for (int64_t i = line.length - 1; i >= 0; --i) {
      if (i + 1 < line.length) carried *= std::exp(y[line[i]] - y[line[i + 1]]);
      carried += dy.data<double>()[line[i]];
      dx.data<double>()[line[i]] = carried * std::exp(x[line[i]] - y[line[i]]);
    }
  }
  return dx;
}

}  // namespace

std::string own_kernel_name(std::string_view op) { return kernel_name(kOwnDomain, op); }

Value log_cum_sum_exp_gradient(Call& call) {
  const Value x = held_as_doubles(call.context, call[0]);
  const Value dy = held_as_doubles(call.context, call[1]);
  const std::vector<ScannedLine> lines = lines_of(call);
  Value dx(x.dtype, {});
  for (size_t lane = 0; lane < std::max(x.lanes.size(), dy.lanes.size()); ++lane) {
    dx.lanes.push_back(carried_back(x.lane(lane), dy.lane(lane), lines));
  }
  if (call.context.shadows == 0) return dx;

  // The frameworks add up log|dy| - y, so the errors of those logarithms become relative ones.
  const Tensor errors = prefix_errors(log_prefix_sums(x.reference(), lines), lines);
  const Tensor weights(DType::f64, x.shape());
  for (const ScannedLine& line : lines) {
    for (int64_t i = 0; i < line.length; ++i) {
      const double size = std::abs(dy.reference().data<double>()[line[i]]);
      const double error = errors.data<double>()[line[i]] + std::abs(std::log(size)) + 1;
      weights.data<double>()[line[i]] = size > 0 ? size * error * (2 + std::sqrt(i)) : 0;
    }
  }
  return with_rounding(call.context, with_line_doubts(with_line_doubts(dx, x, lines), dy, lines),
                       carried_back(x.reference(), weights, lines));
}

void add_own_kernels(KernelTable& table) {
  for (const Function& function : kOwnFunctions) {
    table.add_in_place(own_kernel_name(function.op), [&function](Call& call) {
      return apply_function(call.context, function, call[0], {});
    });
  }
  table.add(own_kernel_name("Celu"), [](Call& call) {
    return apply_function(call.context, "Celu", call[0], call.float_attribute("alpha", 1));
  });
  table.add(own_kernel_name("FloorDiv"), floor_division);
  table.add(own_kernel_name("LogCumSumExp"), log_cum_sum_exp);
  // ONNX has these too from opset 29 on, with 0 for the usual axis.
  for (const char* op : {"Expm1", "Log1p", "LogCumSumExp"}) {
    table.add(op, [op](Call& call) {
      return run_as(call, own_kernel_name(op), {call[0]},
                    {{"axis", call.int_attribute("axis", 0)}});
    });
  }
}

}  // namespace ulpine
