#include "reference/engine/sums.h"

#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

enum Slot : uint8_t { kTotal, kAddend, kShifts, kSquares, kWholeMagnitudes, kDrift };

Value measure(const Tensor& tensor, double if_absent) {
  return tensor ? Value(DType::f64, {tensor}) : constant(DType::f64, if_absent);
}

Tensor drift_of(Context& context, const Sum& sum, double unit) {
  if (!context.rules.has(Rule::sum_bias) || !sum.drift) return {};
  if (context.drifts == nullptr) return sum.drift(unit);
  Tensor& known = (*context.drifts)[mix(context.sums++, sum.terms)];
  if (!known || known.shape() != sum.total.shape()) known = sum.drift(unit);
  return known;
}

// Shadows get half of a bias, as a result may be several times as far out as they are.
// Cutting both operands to TF32 makes their product too small by 0.72 of their last place.
constexpr double kBiasOfCutOperands = 0.36;
// Tensor cores cut each term and each partial sum toward zero. For each term, that takes up to 0.4u
// of float32 from a total that grows steadily. Partial sums that wander leave a share of that.
constexpr double kBiasOfCutSums = 0.2;
constexpr double kWanderOfCutSums = 0.03;

// Gives what it adds to sigma.
Block add_truncation(const Sum& sum, const Block& squares, Noise& n) {
  const double cut_operands = sum.truncates_operands ? sum.operand_unit / n.format.unit : 0;
  const double cut_sums =
      sum.on_tensor_cores ? static_cast<double>(sum.terms) * 0x1p-24 / n.format.unit : 0;
  n.bias = -(kBiasOfCutOperands * cut_operands + kBiasOfCutSums * cut_sums) * n.x[kTotal].value;
  return (kWanderOfCutSums * cut_sums) * rough_sqrt(squares);
}

void sum_noise(const Sum& sum, Noise& n, std::atomic<float>& sampled_bias) {
  const double unit = n.format.unit;
  const double terms = static_cast<double>(sum.terms) + (sum.addend.lanes.empty() ? 0 : 1);
  const Block& addend = n.x[kAddend].value;
  const Block size = abs(n.y.value) * sum.divisor;
  const Block squares = n.x[kSquares].value + addend * addend;

  const Block walk = n.rules.has(Rule::sum_tails) ? squares + size * size
                                                  : squares * 0.5 + size * size * (1.0 / 3);
  Block sigma =
      (0.3 * std::sqrt(terms) * n.format.accumulator / unit) * rough_sqrt(walk) + 0.6 * size;
  if (any(n.x[kDrift].value)) {
    const Block drift = n.x[kDrift].value * (1 / unit);
    if (sum.drift_is_sampled)
      raise_to(sampled_bias, static_cast<float>(largest(select(drift > 0, drift / sigma, 0))));
    n.shared = select(drift > sigma, drift * (0.5 / sum.divisor), 0);
    sigma = max(sigma, drift);
  }
  // A 16-bit backend may skip the roundings before this sum, or make some that the model lacks.
  const double operands = n.format.accumulator < unit ? 1 : sum.operand_unit / unit;
  if (operands != 0) sigma = sigma + (0.6 * operands) * rough_sqrt(squares);
  if (sum.truncates_operands || sum.on_tensor_cores)
    sigma = sigma + add_truncation(sum, squares, n);
  if (n.format.flushes) {
    const double least = n.format.accumulator < unit ? float_format(DType::f32).smallest_normal
                                                     : n.format.stored.smallest_normal;
    const double flushed = terms * least / 8 / unit;
    sigma = sigma + select(squares > 0, flushed, 0);
  }
  if (sum.divisor != 1) sigma = sigma * (1 / sum.divisor) + 0.6 * abs(n.y.value);
  if (sum.whole_magnitudes && n.rules.has(Rule::exact_arithmetic)) {
    const double most = 1 / std::max(unit, sum.operand_unit);
    const Block exact = (n.x[kWholeMagnitudes].value + abs(addend) <= most) &
                        (addend == trunc(addend)) & n.y.noiseless();
    sigma = select(exact, 0, sigma);
    if (n.rules.has(Rule::reassociation)) n.addends = select(exact, n.x[kWholeMagnitudes].value, 0);
  }
  n.sigma = sigma;

  // Partial sums may overflow where the total does not. This bounds the sum of the magnitudes.
  const double limit =
      n.format.accumulator < unit ? float_format(DType::f32).largest : n.format.overflow;
  if (!(largest(squares) * terms < limit * limit)) {
    n.doubt((rough_sqrt(squares * terms) > limit) & is_finite(size), kOverflow);
  }
}

}  // namespace

Value round_sum(Context& context, const Sum& sum) {
  const bool adds = !sum.addend.lanes.empty();
  const bool shifted = !sum.shifts.lanes.empty();
  if (context.shadows == 0 && !adds && sum.divisor == 1) return {sum.dtype, sum.total.lanes};

  std::vector<Value> operands = {sum.total, adds ? sum.addend : measure({}, 0)};
  if (context.shadows != 0) {
    operands.push_back(shifted ? sum.shifts : measure({}, 0));
    operands.push_back(measure(sum.squares, 0));
    operands.push_back(measure(sum.whole_magnitudes, HUGE_VAL));
    operands.push_back(measure(drift_of(context, sum, context.format(sum.dtype).accumulator), 0));
  }
  const auto value = [&](std::span<const Block> x) {
    if (shifted) return x[kTotal] + x[kAddend] + x[kShifts];
    if (sum.divisor != 1) return x[kTotal] / sum.divisor;
    return adds ? x[kTotal] + x[kAddend] : x[kTotal];
  };
  std::atomic<float> sampled_bias = 0;
  Value result = elementwise(context, sum.dtype, operands,
                             {.value = value,
                              .noise = [&](Noise& n) { sum_noise(sum, n, sampled_bias); },
                              .reads_spread = false});
  context.sampled_bias = std::max<double>(context.sampled_bias, sampled_bias);
  return result;
}

}  // namespace ulpine
