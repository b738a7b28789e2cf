#include "reference/ops/elementwise/arithmetic.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/families.h"
#include "reference/platform.h"

namespace ulpine {
namespace {

using Blocks = std::span<const Block>;

// Rule::exact_arithmetic: where both operands are noiseless and the result is representable.
Block exact_result(const Noise& n) {
  if (!n.rules.has(Rule::exact_arithmetic)) return 0;
  const Block noiseless = n.x[0].noiseless() & n.x[1].noiseless();
  return any(noiseless) ? noiseless & n.representable(n.y.value) : Block(0);
}

// A small integer or a small multiple of 1/256: sums of those are exact in any order.
Block tidy(const Block& x, const Format& format) {
  const double most = std::min(1 / format.unit, 0x1p44);
  const Block scaled = x * 256;
  return ((x == trunc(x)) & (abs(x) <= most)) | ((scaled == trunc(scaled)) & (abs(scaled) <= most));
}

// Rule::reassociation: a compiler may reassociate, so the error follows the operands and not only
// the result. Yet adding can never lose more than the smaller operand.
void addition_noise(Noise& n) {
  const Block a = max(n.x[0].magnitude(), n.x[0].addends);
  const Block b = max(n.x[1].magnitude(), n.x[1].addends);
  const Block larger = n.rules.has(Rule::reassociation) ? max(a, b) : Block(0);
  const Block smaller = min(a, b);
  n.sigma = min(0.6 * max(abs(n.y.value), larger), smaller * (1 / n.format.unit));
  if (Block exact = exact_result(n); any(exact)) {
    const Block cancels = (n.y.value == 0) & (n.x[0].addends == 0) & (n.x[1].addends == 0);
    exact = exact & ((tidy(n.x[0].value, n.format) & tidy(n.x[1].value, n.format)) |
                     (smaller == 0) | cancels);
    n.sigma = select(exact, 0, *n.sigma);
    n.addends = select(exact, larger, 0);
  }
  n.shared = 0.5 * *n.sigma;
  // Of two that overflow and cancel, either may win.
  n.keeps_infinity =
      !n.doubted || !any((smaller >= n.format.overflow) & (abs(n.y.value) < max(a, b)));
}

void product_noise(Noise& n, const Block& exact) {
  n.sigma = select(exact, 0, 0.6 * n.y.magnitude());
  n.shared = 0.3 * n.y.value;
}

// Rule::reassociation: a factor may be folded into the terms of an exact sum, which then round
// after all.
void folded_factor_noise(Noise& n, const Operand& sum, const Block& factor) {
  if (!any(sum.addends)) return;
  // The terms are multiples of 1/256, so their products with sixteenths are multiples of 1/4096.
  const Block stays_exact = (16 * factor == trunc(16 * factor)) &
                            (sum.addends * abs(factor) < 1 / (4096 * n.format.unit));
  const Block rounds =
      (factor != trunc(factor)) & !fits_mantissa(factor, 0) & is_finite(factor) & !stays_exact;
  n.sigma = max(*n.sigma, select(rounds, 0.6 * sum.addends * abs(factor), 0));
}

void multiplication_noise(Noise& n) {
  product_noise(n, exact_result(n));
  folded_factor_noise(n, n.x[0], n.x[1].value);
  folded_factor_noise(n, n.x[1], n.x[0].value);
  const Block both = n.x[0].spread * n.x[1].spread;
  if (any(both)) n.reach = (2 * kReach) * both;
  if (const Block infinite = is_inf(n.y.value); any(infinite)) {
    n.doubt(infinite & (n.x[0].near_zero() | n.x[1].near_zero()), kPole);
  }
}

// It may be done as a * (1 / b), which is exact only for a power of two.
void division_noise(Noise& n) {
  const Block& divisor = n.x[1].value;
  product_noise(n, exact_result(n) & fits_mantissa(divisor, 0));
  if (any(n.x[0].addends)) folded_factor_noise(n, n.x[0], 1 / divisor);
  allow_documented_error(n, "Div", 0);
  n.doubt(n.x[1].near_zero(), kPole);
  if (n.format.flushes) {
    const Block lost = abs(divisor) > 1 / n.format.stored.smallest_normal;
    if (any(lost)) n.sigma = select(lost, abs(n.y.value) * (0.5 / n.format.unit), *n.sigma);
  }
}

// Only for the operator itself, as the kernels of others may guard their division. Nor for 0 / 0,
// which compilers simplify, or in a shader, which need not have infinities.
Value divide_unguarded(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype) || !context.keep_own_noise || context.leeway.platform > Platform::cuda)
    return divide(context, a, b);
  const auto noise = [](Noise& n) {
    const Block on_pole = (n.x[1].value == 0) & n.x[1].noiseless() & is_inf(n.y.value) &
                          !n.x[0].near_zero() & !n.in_doubt();
    n.least = select(on_pole, kOnPole, 0);
    n.most = select(on_pole, HUGE_VAL, 0);
    division_noise(n);
  };
  return elementwise(context, a.dtype, {a, b}, {[](Blocks x) { return x[0] / x[1]; }, noise});
}

bool is_never_negative(const Value& x) {
  if (x.is_never_negative) return true;
  return x.size() == 1 && !x.noisy() && !x.doubts && x.reference().double_at(0) >= 0;
}

Block raise(const Block& base, const Block& exponent) {
  if (exponent.uniform() && exponent[0] == 2) return base * base;
  if (exponent.uniform() && exponent[0] == 3) return base * base * base;
  return each(base, exponent, std::pow);
}

void power_noise(Noise& n) {
  const Operand& base = n.x[0];
  const Operand& exponent = n.x[1];
  const Block size = n.y.magnitude();
  // A whole positive power is a product, and has no trouble at zero.
  const Block natural =
      (exponent.value == trunc(exponent.value)) & (exponent.value >= 0) & exponent.noiseless();
  n.sigma = (n.rules.has(Rule::function_error) ? 2 : 0.6) * size;
  n.shared = 0.3 * n.y.value;
  if (const Block general = !(natural & (exponent.value <= 4)); any(general)) {
    // As exp(b log a), the error of the exponent becomes a relative one.
    const Block digits = min(abs(log(select(size > 0, size, 1))), 800);
    n.sigma = *n.sigma + select(general, 0.5 * digits * size, 0);
    allow_documented_error(n, "Pow", std::numbers::log2e * digits + abs(exponent.value));
  }
  const Block near_zero = base.near_zero();
  n.doubt(near_zero & !natural & ((base.spread > 0) | (exponent.low() < 0)), kPole);
  n.doubt((base.value < 0) & (exponent.spread > 0), kPole);
  n.doubt(is_inf(base.value), kNanOperand);
  if (any(near_zero & natural)) {
    const Block furthest = raise(abs(base.value) + kReach * base.spread, exponent.value);
    n.reach = select(near_zero & natural, furthest - abs(n.y.value), 0);
  }
}

IntegerResult integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return {0, kUnspecified};
  IntegerResult result = 1;
  IntegerResult square = base;
  for (Wide rest = exponent < 0 ? -exponent : exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0) {
      const IntegerResult next = checked_product(result.value, square.value);
      result = {next.value, static_cast<uint8_t>(next.doubts | result.doubts | square.doubts)};
    }
    const IntegerResult next = checked_product(square.value, square.value);
    square = {next.value, static_cast<uint8_t>(next.doubts | square.doubts)};
  }
  return result;
}

// A float exponent may take the power through float64, which rounds integers beyond 2^53.
// The shadows lie about one of its steps to either side.
Value through_float64(const Context& context, const Value& exact) {
  constexpr int kDigits = std::numeric_limits<double>::digits;
  Value sides(DType::i64, {});
  for (int lane = 0; lane <= context.shadows; ++lane) {
    const int64_t side = lane == 0 ? 0 : 1 - 2 * (lane % 2);
    sides.lanes.push_back(Tensor::from_integers(DType::i64, {}, {&side, 1}));
  }
  return integerwise(exact.dtype, exact, sides, [](Wide x, Wide side) {
    const Wide size = x < 0 ? -x : x;
    return size > Wide{1} << kDigits ? x + side * (size >> (kDigits - 1)) : x;
  });
}

// It may be done as a - trunc(a / b) * b, and it jumps wherever that quotient is whole.
void remainder_noise(Noise& n) {
  const Operand& a = n.x[0];
  const Operand& b = n.x[1];
  const Block exact = exact_result(n) & tidy(a.value, n.format) & tidy(b.value, n.format);
  n.sigma = select(exact | (a.value == n.y.value), 0, 0.6 * max(abs(a.value), abs(n.y.value)));
  const Block slack = kReach * (a.spread + abs(a.value / b.value) * b.spread +
                                select(exact, 0, n.format.unit * abs(a.value)));
  const Block wraps = (abs(b.value) - abs(n.y.value) < slack) |
                      ((abs(n.y.value) < slack) & (abs(a.value) > 0.5 * abs(b.value)));
  n.low = select(wraps, -abs(b.value), 0);
  n.high = select(wraps, abs(b.value), 0);
  n.middle = 0;
  n.doubt(b.near_zero(), kPole);
}

// This one has the sign of the divisor, so it also jumps where the dividend passes zero.
Value floored_remainder(Context& context, const Value& a, const Value& b) {
  const auto value = [](Blocks x) {
    const Block rest = each(x[0], x[1], std::fmod);
    return select((rest != 0) & ((rest < 0) != (x[1] < 0)), rest + x[1], rest);
  };
  return elementwise(context, a.dtype, {a, b},
                     {value, [](Noise& n) {
                        remainder_noise(n);
                        const Block crosses = abs(n.x[0].value) < kReach * n.x[0].spread;
                        n.low = select(crosses, -abs(n.x[1].value), *n.low);
                        n.high = select(crosses, abs(n.x[1].value), *n.high);
                      }});
}

Value mod(Call& call) {
  const bool like_dividend = call.flag("fmod");
  if (!is_float(call[0].dtype)) {
    return jumpy_integerwise(call[0].dtype, call[0], call[1], [&](Wide a, Wide b) -> IntegerResult {
      if (b == 0) return {0, kUnspecified};
      const Wide rest = a % b;
      return !like_dividend && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    });
  }
  if (!like_dividend && call.opset >= 28) return floored_remainder(call.context, call[0], call[1]);
  if (!like_dividend) refuse("it needs fmod=1 for {}", name_of(call[0].dtype));
  const auto value = [](Blocks x) { return each(x[0], x[1], std::fmod); };
  return elementwise(call.context, call[0].dtype, {call[0], call[1]}, {value, remainder_noise});
}

using Binary = Value (*)(Context&, const Value&, const Value&);

Value fold_operands(Call& call, Binary combine) {
  Value result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) result = combine(call.context, result, call[i]);
  return result;
}

Value clip(Call& call) {
  Value result = call[0];
  const auto bound = [&](const char* attribute, size_t operand, Binary limit) {
    if (const auto* value = call.node.find<float>(attribute)) {
      result = limit(call.context, result, constant(result.dtype, *value));
    } else if (call.has(operand)) {
      result = limit(call.context, result, reshape(call[operand], {}));
    } else if (is_float(result.dtype)) {
      // The default is the type's largest finite number, which backends take for no bound at all.
      const double open = operand == 1 ? -HUGE_VAL : HUGE_VAL;
      result = elementwise(call.context, result.dtype, {result},
                           {[](Blocks x) { return x[0]; },
                            [open](Noise& n) { n.doubt(n.y.value == open, kUnspecified); }, false});
    }
  };
  bound("min", 1, maximum);
  const auto* top = call.node.find<float>("max");
  const bool has_floor = result.is_never_negative &&
                         (top != nullptr ? *top >= 0 : !call.has(2) || is_never_negative(call[2]));
  bound("max", 2, minimum);
  result.is_never_negative = has_floor;
  return result;
}

Value squared_if_centred(Value result, const Value& base) {
  if (base.moment.stage == Moment::Stage::centred) {
    result.moment = {Moment::Stage::squared, base.moment.mean, base.moment.terms};
  }
  return result;
}

// Where `factor` is surely zero. Absent if that is nowhere, or if `other` has no doubts to lose.
Tensor exact_zeros(const Value& factor, const Value& other) {
  if (!other.doubts) return {};
  const Tensor zeros = tabulate(factor.shape(), [&](int64_t first, int count) {
    const Block doubted = factor.doubts ? read_block(factor.doubts, first, count) : Block(0);
    return (read_block(factor.reference(), first, count) == 0) &
           (read_spread(factor, first, count) == 0) & !doubted;
  });
  return any_element(zeros, std::identity()) ? zeros : Tensor();
}

// A random number is finite, so its product with an exact zero is no longer random.
void forgive_zeroed_draws(Value& product, const Tensor& zeros) {
  if (!zeros || !product.doubts) return;
  const Tensor zeroed = broadcast_to(zeros, product.shape());
  const Tensor left = tabulate(product.shape(), [&](int64_t first, int count) {
    const Block doubts = read_block(product.doubts, first, count);
    const Block is_zero = read_block(product.reference(), first, count) == 0;
    return select(read_block(zeroed, first, count) & is_zero & (doubts == kRandom), 0, doubts);
  });
  product.doubts = any_element(left, std::identity()) ? convert(left, DType::u8) : Tensor();
}

}  // namespace

Value add(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype)) return integerwise(a.dtype, a, b, std::plus<>());
  return elementwise(context, a.dtype, {a, b},
                     {[](Blocks x) { return x[0] + x[1]; }, addition_noise});
}

Value subtract(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype)) return integerwise(a.dtype, a, b, std::minus<>());
  Value result =
      elementwise(context, a.dtype, {a, b}, {[](Blocks x) { return x[0] - x[1]; }, addition_noise});
  if (b.moment.stage == Moment::Stage::mean)
    result.moment = {Moment::Stage::centred, b.moment.mean, b.moment.terms};
  return result;
}

Value multiply(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype)) return integerwise(a.dtype, a, b, checked_product);
  // First, as the product may take an operand's place in memory.
  const std::array zeros{exact_zeros(a, b), exact_zeros(b, a)};
  Value result = elementwise(context, a.dtype, {a, b},
                             {[](Blocks x) { return x[0] * x[1]; }, multiplication_noise});
  for (const Tensor& each : zeros) forgive_zeroed_draws(result, each);
  return b.moment.stage == Moment::Stage::centred ? squared_if_centred(std::move(result), a)
                                                  : result;
}

Value divide(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype)) {
    return integerwise(a.dtype, a, b, [](Wide x, Wide y) {
      return y == 0 ? IntegerResult(0, kUnspecified) : IntegerResult(x / y);
    });
  }
  return elementwise(context, a.dtype, {a, b},
                     {[](Blocks x) { return x[0] / x[1]; }, division_noise});
}

Value power(Context& context, const Value& base, const Value& exponent) {
  if (is_float(base.dtype)) {
    Value result = elementwise(context, base.dtype, {base, exponent},
                               {[](Blocks x) { return raise(x[0], x[1]); }, power_noise});
    const bool square = exponent.size() == 1 && exponent.reference().double_at(0) == 2;
    return square ? squared_if_centred(std::move(result), base) : result;
  }
  if (!is_float(exponent.dtype)) return integerwise(base.dtype, base, exponent, integer_power);
  const auto fractional = [](const Block& x) { return x != trunc(x); };
  if (!exponent.noisy() && !any_element(exponent.reference(), fractional)) {
    return through_float64(context, power(context, base, cast(context, exponent, DType::i64)));
  }
  const DType via = exponent.dtype == DType::f64 ? DType::f64 : DType::f32;
  return cast(context, power(context, cast(context, base, via), exponent), base.dtype);
}

Value maximum(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype))
    return integerwise(a.dtype, a, b, [](Wide x, Wide y) { return x > y ? x : y; });
  const bool has_floor = is_never_negative(a) || is_never_negative(b);
  Value result = elementwise(context, a.dtype, {a, b},
                             {[](Blocks x) { return max(x[0], x[1]); },
                              [](Noise& n) {
                                n.reach = max(n.x[0].high(), n.x[1].high()) - n.y.value;
                                n.doubt(is_nan(n.y.value), kNanOperand);
                              }});
  result.is_never_negative = has_floor;
  return result;
}

Value minimum(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype))
    return integerwise(a.dtype, a, b, [](Wide x, Wide y) { return x < y ? x : y; });
  return elementwise(context, a.dtype, {a, b},
                     {[](Blocks x) { return min(x[0], x[1]); },
                      [](Noise& n) {
                        n.reach = n.y.value - min(n.x[0].low(), n.x[1].low());
                        n.doubt(is_nan(n.y.value), kNanOperand);
                      }});
}

Value negate(Context& context, const Value& x) {
  if (!is_float(x.dtype)) return integerwise(x.dtype, x, std::negate<>());
  Value result = elementwise(context, x.dtype, {x}, {[](Blocks in) { return -in[0]; }});
  result.own_noise = x.own_noise;
  result.addends = x.addends;
  return result;
}

Value absolute(Context& context, const Value& x) {
  if (!is_float(x.dtype)) return integerwise(x.dtype, x, [](Wide a) { return a < 0 ? -a : a; });
  // Shadows on both sides of zero fold onto one another, and so show less than they should.
  Value result = elementwise(
      context, x.dtype, {x},
      {[](Blocks in) { return abs(in[0]); }, [](Noise& n) { n.reach = kReach * n.x[0].spread; }});
  result.is_never_negative = true;
  return result;
}

Value scale(Context& context, const Value& x, double factor) {
  return factor == 1 ? x : multiply(context, x, constant(x.dtype, factor));
}

Value rounded(Context& context, const Value& x) {
  if (!is_float(x.dtype) || context.shadows == 0) return x;
  return elementwise(
      context, x.dtype, {x},
      {[](Blocks in) { return in[0]; }, [](Noise& n) { product_noise(n, 0); }, false});
}

void add_arithmetic_kernels(KernelTable& table) {
  const auto folding = [&](const char* op, Binary combine) {
    table.add_in_place(op, [combine](Call& call) { return fold_operands(call, combine); });
  };
  folding("Add", add);
  folding("Sum", add);
  folding("Sub", subtract);
  folding("Mul", multiply);
  folding("Div", divide_unguarded);
  folding("Pow", power);
  folding("Max", maximum);
  folding("Min", minimum);
  table.add("Mean", [](Call& call) {
    const Value count = constant(call[0].dtype, static_cast<double>(call.inputs.size()));
    return divide(call.context, fold_operands(call, add), count);
  });
  table.add("Reciprocal", [](Call& call) {
    return divide_unguarded(call.context, constant(call[0].dtype, 1), call[0]);
  });
  table.add("Neg", [](Call& call) { return negate(call.context, call[0]); });
  table.add("Abs", [](Call& call) { return absolute(call.context, call[0]); });
  table.add("Mod", mod);
  table.add("Clip", clip);
}

}  // namespace ulpine
