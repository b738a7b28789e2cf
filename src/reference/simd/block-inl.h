// Loops over blocks, compiled once for each Highway target.
#if defined(ULPINE_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ULPINE_BLOCK_INL_H
#undef ULPINE_BLOCK_INL_H
#else
#define ULPINE_BLOCK_INL_H
#endif

#include <hwy/highway.h>

#include "reference/simd/block.h"

HWY_BEFORE_NAMESPACE();
namespace ulpine::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, Block::kPadding>;
using Floats = hn::Rebind<float, Doubles>;
using V = hn::Vec<Doubles>;
constexpr Doubles kD;

struct Source {
  explicit Source(const Block& block) : data(block.data()), mask(block.uniform() ? 0 : ~0) {}
  HWY_INLINE V at(int index) const { return hn::Load(kD, data + (index & mask)); }

  const double* data;
  int mask;
};

HWY_INLINE int step() { return static_cast<int>(hn::Lanes(kD)); }
HWY_INLINE V splat(double value) { return hn::Set(kD, value); }
HWY_INLINE V truth(hn::Mask<Doubles> mask) { return hn::IfThenElseZero(mask, splat(1)); }

template <typename Function, typename... Sources>
HWY_INLINE void fill(double* HWY_RESTRICT out, int count, Function function, Sources... sources) {
  for (int i = 0; i < count; i += step()) hn::Store(function(sources.at(i)...), kD, out + i);
}

template <typename Function, typename... Blocks>
HWY_INLINE Block lanewise(Function function, const Blocks&... blocks) {
  Block result = Block::of_size(std::max({blocks.size()...}));
  fill(result.data(), result.padded_size(), function, Source(blocks)...);
  return result;
}

}  // namespace ulpine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
