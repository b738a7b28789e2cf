#include "reference/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/simd/block.cpp"
#include <hwy/foreach_target.h>

#include <cmath>

#include "reference/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpine::HWY_NAMESPACE {

HWY_INLINE V or_nan(V result, V a, V b) {
  return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), result);
}

HWY_INLINE V difference(V a, V b) {
  return hn::IfThenZeroElse(hn::Or(hn::Eq(a, b), hn::And(hn::IsNaN(a), hn::IsNaN(b))),
                            hn::Sub(a, b));
}

HWY_INLINE V rough_root(V x) {
  const auto ordinary = hn::And(hn::Gt(x, splat(0x1p-1022)), hn::IsFinite(x));
  return hn::IfThenElse(ordinary, hn::Mul(x, hn::ApproximateReciprocalSqrt(x)), x);
}

#define ULPINE_UNARY(name, formula)                            \
  Block name(const Block& in) {                                \
    return lanewise([](V x) HWY_ATTR { return formula; }, in); \
  }
#define ULPINE_BINARY(name, formula)                                         \
  Block name(const Block& left, const Block& right) {                        \
    return lanewise([](V a, V b) HWY_ATTR { return formula; }, left, right); \
  }

ULPINE_BINARY(Plus, hn::Add(a, b))
ULPINE_BINARY(Minus, hn::Sub(a, b))
ULPINE_BINARY(Times, hn::Mul(a, b))
ULPINE_BINARY(Quotient, hn::Div(a, b))
ULPINE_BINARY(Larger, or_nan(hn::Max(a, b), a, b))
ULPINE_BINARY(Smaller, or_nan(hn::Min(a, b), a, b))
ULPINE_BINARY(Below, truth(hn::Lt(a, b)))
ULPINE_BINARY(AtMost, truth(hn::Le(a, b)))
ULPINE_BINARY(Same, truth(hn::Eq(a, b)))
ULPINE_BINARY(Different, truth(hn::Not(hn::Eq(a, b))))
ULPINE_BINARY(Deviation, difference(a, b))
ULPINE_UNARY(Negated, hn::Neg(x))
ULPINE_UNARY(Absolute, hn::Abs(x))
ULPINE_UNARY(Floored, hn::Floor(x))
ULPINE_UNARY(Ceiled, hn::Ceil(x))
ULPINE_UNARY(Truncated, hn::Trunc(x))
ULPINE_UNARY(Rounded, hn::Round(x))
ULPINE_UNARY(Signum, or_nan(hn::Sub(truth(hn::Gt(x, splat(0))), truth(hn::Lt(x, splat(0)))), x, x))
ULPINE_UNARY(Nans, truth(hn::IsNaN(x)))
ULPINE_UNARY(Infinities, truth(hn::IsInf(x)))
ULPINE_UNARY(Finites, truth(hn::IsFinite(x)))
ULPINE_UNARY(Root, hn::Sqrt(x))
ULPINE_UNARY(RoughRoot, rough_root(x))

#undef ULPINE_UNARY
#undef ULPINE_BINARY

// Division is slow. By one ordinary divisor, a product and one correction give the same bits.
Block Over(const Block& dividend, const Block& divisor) {
  const double size = std::abs(divisor[0]);
  if (HWY_NATIVE_FMA == 0 || !divisor.uniform() || !(size > 1e-100 && size < 1e100))
    return Quotient(dividend, divisor);
  const V b = splat(divisor[0]);
  const V inverse = splat(1 / divisor[0]);
  return lanewise(
      [b, inverse](V a) HWY_ATTR {
        const auto ordinary =
            hn::And(hn::Gt(hn::Abs(a), splat(1e-100)), hn::Lt(hn::Abs(a), splat(1e100)));
        if (!hn::AllTrue(kD, ordinary)) return hn::Div(a, b);
        const V estimate = hn::Mul(a, inverse);
        return hn::MulAdd(hn::NegMulAdd(estimate, b, a), inverse, estimate);
      },
      dividend);
}

Block Select(const Block& condition, const Block& if_true, const Block& if_false) {
  return lanewise([](V c, V a, V b) HWY_ATTR { return hn::IfThenElse(hn::Eq(c, splat(0)), b, a); },
                  condition, if_true, if_false);
}

Block FitsMantissa(const Block& in, int bits) {
  const hn::RebindToUnsigned<Doubles> words;
  const uint64_t rest = (uint64_t{1} << (52 - bits)) - 1;
  return lanewise(
      [words, rest](V x) HWY_ATTR {
        const auto low_bits = hn::And(hn::BitCast(words, x), hn::Set(words, rest));
        return truth(hn::RebindMask(kD, hn::Eq(low_bits, hn::Zero(words))));
      },
      in);
}

// Padding takes the value `neutral`.
template <typename Combine>
HWY_INLINE V fold(const Block& x, double neutral, Combine combine) {
  V result = splat(neutral);
  int i = 0;
  for (; i + step() <= x.size(); i += step()) result = combine(result, hn::Load(kD, x.data() + i));
  if (i == x.size()) return result;
  return combine(result, hn::LoadNOr(splat(neutral), kD, x.data() + i, x.size() - i));
}

bool Any(const Block& x) {
  const V bits = fold(x, 0, [](V a, V b) HWY_ATTR { return hn::Or(a, b); });
  return !hn::AllTrue(kD, hn::Eq(bits, splat(0)));
}

double Total(const Block& x) {
  return hn::ReduceSum(kD, fold(x, 0, [](V a, V b) HWY_ATTR { return hn::Add(a, b); }));
}

double Largest(const Block& x) {
  const V top = fold(x, -HUGE_VAL, [](V a, V b) HWY_ATTR { return or_nan(hn::Max(a, b), a, b); });
  return hn::AllFalse(kD, hn::IsNaN(top)) ? hn::ReduceMax(kD, top) : NAN;
}

void AddSquaredDeviation(Block& sum, const Block& left, const Block& right) {
  const auto add = [](V before, V a, V b) HWY_ATTR {
    const V change = difference(a, b);
    return hn::MulAdd(change, change, before);
  };
  if (sum.uniform()) {
    sum = lanewise(add, sum, left, right);
    return;
  }
  const Source a(left);
  const Source b(right);
  double* data = sum.data();
  for (int i = 0, end = sum.padded_size(); i < end; i += step()) {
    hn::Store(add(hn::Load(kD, data + i), a.at(i), b.at(i)), kD, data + i);
  }
}

void AddDraws(const double* from, std::span<double> to, const Block& own, const float* draws,
              const Block& shared, double shared_draw) {
  const Source sigma(own);
  const Source common(shared);
  const auto noisy = [&](V x, int i) HWY_ATTR {
    const V draw = hn::PromoteTo(kD, hn::LoadU(Floats(), draws + i));
    return hn::Add(x, hn::MulAdd(sigma.at(i), draw, hn::Mul(common.at(i), splat(shared_draw))));
  };
  const int size = static_cast<int>(to.size());
  double* out = to.data();
  int i = 0;
  for (; i + step() <= size; i += step())
    hn::StoreU(noisy(hn::LoadU(kD, from + i), i), kD, out + i);
  if (i < size) hn::StoreN(noisy(hn::LoadN(kD, from + i, size - i), i), kD, out + i, size - i);
}

}  // namespace ulpine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "reference/simd/panels.h"

namespace ulpine {

#define ULPINE_UNARY(name, kernel) \
  HWY_EXPORT(kernel);              \
  Block name(const Block& x) { return HWY_DYNAMIC_DISPATCH(kernel)(x); }
#define ULPINE_BINARY(name, kernel) \
  HWY_EXPORT(kernel);               \
  Block name(const Block& a, const Block& b) { return HWY_DYNAMIC_DISPATCH(kernel)(a, b); }

ULPINE_BINARY(operator+, Plus)
ULPINE_BINARY(operator-, Minus)
ULPINE_BINARY(operator*, Times)
ULPINE_BINARY(operator/, Over)
ULPINE_BINARY(max, Larger)
ULPINE_BINARY(min, Smaller)
ULPINE_BINARY(operator<, Below)
ULPINE_BINARY(operator<=, AtMost)
ULPINE_BINARY(operator==, Same)
ULPINE_BINARY(operator!=, Different)
ULPINE_BINARY(deviation, Deviation)
ULPINE_UNARY(operator-, Negated)
ULPINE_UNARY(abs, Absolute)
ULPINE_UNARY(floor, Floored)
ULPINE_UNARY(ceil, Ceiled)
ULPINE_UNARY(trunc, Truncated)
ULPINE_UNARY(round_even, Rounded)
ULPINE_UNARY(sign, Signum)
ULPINE_UNARY(is_nan, Nans)
ULPINE_UNARY(is_inf, Infinities)
ULPINE_UNARY(is_finite, Finites)
ULPINE_UNARY(sqrt, Root)
ULPINE_UNARY(rough_sqrt, RoughRoot)

HWY_EXPORT(Select);
HWY_EXPORT(FitsMantissa);
HWY_EXPORT(Any);
HWY_EXPORT(Total);
HWY_EXPORT(Largest);
HWY_EXPORT(AddSquaredDeviation);
HWY_EXPORT(AddDraws);

Block select(const Block& condition, const Block& if_true, const Block& if_false) {
  return HWY_DYNAMIC_DISPATCH(Select)(condition, if_true, if_false);
}

Block fits_mantissa(const Block& x, int bits) {
  return HWY_DYNAMIC_DISPATCH(FitsMantissa)(x, bits);
}
bool any(const Block& x) { return x[0] != 0 || (!x.uniform() && HWY_DYNAMIC_DISPATCH(Any)(x)); }
double total(const Block& x) { return HWY_DYNAMIC_DISPATCH(Total)(x); }
double largest(const Block& x) { return x.uniform() ? x[0] : HWY_DYNAMIC_DISPATCH(Largest)(x); }

void add_squared_deviation(Block& sum, const Block& a, const Block& b) {
  HWY_DYNAMIC_DISPATCH(AddSquaredDeviation)(sum, a, b);
}

void add_draws(const double* from, std::span<double> to, const Block& own, const float* draws,
               const Block& shared, double shared_draw) {
  HWY_DYNAMIC_DISPATCH(AddDraws)(from, to, own, draws, shared, shared_draw);
}

Block load(std::span<const double> from) {
  Block block = Block::of_size(static_cast<int>(from.size()));
  copy_run(from.data(), block.data(), block.size());
  return block;
}

Block load(std::span<const float> from) {
  Block block = Block::of_size(static_cast<int>(from.size()));
  copy_run(from.data(), block.data(), block.size());
  return block;
}

void store(const Block& block, std::span<double> to) {
  if (!block.uniform()) return copy_run(block.data(), to.data(), std::ssize(to));
  std::ranges::fill(to, block[0]);
}

void store(const Block& block, std::span<float> to) {
  if (!block.uniform()) return copy_run(block.data(), to.data(), std::ssize(to));
  std::ranges::fill(to, static_cast<float>(block[0]));
}

Block each(const Block& x, double (*function)(double)) {
  if (x.uniform()) return function(x[0]);
  Block result = Block::of_size(x.size());
  std::transform(x.data(), x.data() + x.size(), result.data(), function);
  return result;
}

Block each(const Block& a, const Block& b, double (*function)(double, double)) {
  if (a.uniform() && b.uniform()) return function(a[0], b[0]);
  Block result = Block::of_size(std::max(a.size(), b.size()));
  for (int i = 0; i < result.size(); ++i) result.data()[i] = function(a[i], b[i]);
  return result;
}

}  // namespace ulpine
#endif
