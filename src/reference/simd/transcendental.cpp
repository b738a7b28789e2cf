#include "reference/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/simd/transcendental.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "reference/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ulpine::HWY_NAMESPACE {

// The vector forms hold on [low, high] only. The rest, which is rare, goes to the C library.
template <typename Vector>
HWY_INLINE Block within(const Block& x, double low, double high, Vector vector,
                        double (*scalar)(double)) {
  if (x.uniform()) return scalar(x[0]);
  Block result = Block::of_size(x.size());
  for (int i = 0; i < x.size(); i += step()) {
    const V in = hn::Load(kD, x.data() + i);
    const auto inside = hn::And(hn::Ge(in, splat(low)), hn::Le(in, splat(high)));
    hn::Store(vector(hn::IfThenElse(inside, in, splat(1))), kD, result.data() + i);
    if (hn::AllTrue(kD, inside)) continue;
    for (int j = i; j < i + step(); ++j) {
      if (!(x[j] >= low && x[j] <= high)) result.data()[j] = scalar(x[j]);
    }
  }
  return result;
}

Block Exponential(const Block& in) {
  // Masked attention scores lie far below the range, and are common.
  const auto scalar = [](double x) { return x < -750 ? 0 : std::exp(x); };
  return within(in, -700, 700, [](V x) HWY_ATTR { return hn::Exp(kD, x); }, scalar);
}

Block ExponentialLessOne(const Block& in) {
  return within(in, -700, 700, [](V x) HWY_ATTR { return hn::Expm1(kD, x); }, std::expm1);
}

Block Logarithm(const Block& in) {
  return within(in, 1e-300, 1e300, [](V x) HWY_ATTR { return hn::Log(kD, x); }, std::log);
}

Block LogarithmOfOnePlus(const Block& in) {
  return within(in, 0, 1e300, [](V x) HWY_ATTR { return hn::Log1p(kD, x); }, std::log1p);
}

Block HyperbolicTangent(const Block& in) {
  return within(in, -1e300, 1e300, [](V x) HWY_ATTR { return hn::Tanh(kD, x); }, std::tanh);
}

// Highway has no erf. This is its Taylor series about the nearest of a table's points.
struct ErfTable {
  static constexpr int kPerUnit = 256;
  static constexpr int kEnd = 6;  // from here on, erf rounds to 1

  ErfTable() {
    for (size_t i = 0; i < value.size(); ++i) {
      const double x = static_cast<double>(i) / kPerUnit;
      value[i] = std::erf(x);
      slope[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
  }

  std::array<double, kEnd * kPerUnit + 1> value, slope;
};

HWY_INLINE V erf_series(const ErfTable& table, V x) {
  const V size = hn::Min(hn::Abs(x), splat(ErfTable::kEnd));
  const V point = hn::Round(hn::Mul(size, splat(ErfTable::kPerUnit)));
  const auto index = hn::ConvertTo(hn::RebindToSigned<Doubles>(), point);
  const V a = hn::Mul(point, splat(1.0 / ErfTable::kPerUnit));
  const V h = hn::Sub(size, a);
  const V a2 = hn::Mul(a, a);
  // erf(a + h) = erf(a) + erf'(a) * sum of (-1)^n H_n(a) h^(n+1) / (n+1)!, H being Hermite's.
  V sum =
      hn::Mul(a, hn::MulAdd(hn::MulAdd(a2, splat(-2.0 / 45), splat(2.0 / 9)), a2, splat(-1.0 / 6)));
  sum =
      hn::MulAdd(sum, h, hn::MulAdd(hn::MulAdd(a2, splat(2.0 / 15), splat(-0.4)), a2, splat(0.1)));
  sum = hn::MulAdd(sum, h, hn::Mul(a, hn::MulAdd(a2, splat(-1.0 / 3), splat(0.5))));
  sum = hn::MulAdd(sum, h, hn::MulAdd(a2, splat(2.0 / 3), splat(-1.0 / 3)));
  sum = hn::MulAdd(hn::MulSub(sum, h, a), hn::Mul(h, h), h);
  return hn::CopySign(hn::MulAdd(hn::GatherIndex(kD, table.slope.data(), index), sum,
                                 hn::GatherIndex(kD, table.value.data(), index)),
                      x);
}

Block ErrorFunction(const Block& in) {
  static const ErfTable table;
  return within(
      in, -HUGE_VAL, HUGE_VAL, [](V x) HWY_ATTR { return erf_series(table, x); }, std::erf);
}

}  // namespace ulpine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpine {

HWY_EXPORT(Exponential);
HWY_EXPORT(ExponentialLessOne);
HWY_EXPORT(Logarithm);
HWY_EXPORT(LogarithmOfOnePlus);
HWY_EXPORT(HyperbolicTangent);
HWY_EXPORT(ErrorFunction);

Block exp(const Block& x) { return HWY_DYNAMIC_DISPATCH(Exponential)(x); }
Block expm1(const Block& x) { return HWY_DYNAMIC_DISPATCH(ExponentialLessOne)(x); }
Block log(const Block& x) { return HWY_DYNAMIC_DISPATCH(Logarithm)(x); }
Block log1p(const Block& x) { return HWY_DYNAMIC_DISPATCH(LogarithmOfOnePlus)(x); }
Block tanh(const Block& x) { return HWY_DYNAMIC_DISPATCH(HyperbolicTangent)(x); }
Block erf(const Block& x) { return HWY_DYNAMIC_DISPATCH(ErrorFunction)(x); }

}  // namespace ulpine
#endif
