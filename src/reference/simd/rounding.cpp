#include "reference/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/simd/rounding.cpp"
#include <hwy/foreach_target.h>

#include "reference/simd/block-inl.h"
#include "reference/simd/rounding.h"

HWY_BEFORE_NAMESPACE();
namespace ulpine::HWY_NAMESPACE {

Block AbsoluteNoise(const Block& value, const Block& in_units, RoundingSizes sizes) {
  return lanewise(
      [sizes](V y, V units) HWY_ATTR {
        const V size = hn::Abs(y);
        const V sigma = hn::Mul(units, splat(sizes.unit));
        const auto flushed =
            hn::And(hn::Lt(size, splat(sizes.flushed_below)), hn::Gt(size, splat(0)));
        const auto rounds = hn::And(hn::Or(hn::Gt(sigma, splat(0)), flushed), hn::IsFinite(size));
        const V least = splat(sizes.least_noise);
        return hn::IfThenElseZero(rounds, hn::IfThenElse(hn::Lt(sigma, least), least, sigma));
      },
      value, in_units);
}

Block WhereNoisy(const Block& noise, const Block& in_units, double unit) {
  return lanewise(
      [unit](V sigma, V part) HWY_ATTR {
        return hn::IfThenElseZero(hn::And(hn::Gt(sigma, splat(0)), hn::IsFinite(part)),
                                  hn::Mul(part, splat(unit)));
      },
      noise, in_units);
}

Block FurthestSize(const Block& value, const Block& before, const Block& own, double reach) {
  return lanewise(
      [reach](V y, V spread, V sigma)
          HWY_ATTR { return hn::Add(hn::Abs(y), hn::Mul(splat(reach), hn::Add(spread, sigma))); },
      value, before, own);
}

}  // namespace ulpine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpine {

HWY_EXPORT(AbsoluteNoise);
HWY_EXPORT(WhereNoisy);
HWY_EXPORT(FurthestSize);

Block absolute_noise(const Block& value, const Block& sigma, RoundingSizes sizes) {
  return HWY_DYNAMIC_DISPATCH(AbsoluteNoise)(value, sigma, sizes);
}

Block where_noisy(const Block& sigma, const Block& part, double unit) {
  return HWY_DYNAMIC_DISPATCH(WhereNoisy)(sigma, part, unit);
}

Block furthest_size(const Block& value, const Block& spread, const Block& sigma, double reach) {
  return HWY_DYNAMIC_DISPATCH(FurthestSize)(value, spread, sigma, reach);
}

}  // namespace ulpine
#endif
