#include "reference/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/simd/panels.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "reference/simd/block-inl.h"
#include "reference/simd/panels.h"

HWY_BEFORE_NAMESPACE();
namespace ulpine::HWY_NAMESPACE {

void Widen(const float* from, double* to, int64_t count) {
  int64_t i = 0;
  for (; i + step() <= count; i += step()) {
    hn::StoreU(hn::PromoteTo(kD, hn::LoadU(Floats(), from + i)), kD, to + i);
  }
  for (; i < count; ++i) to[i] = from[i];
}

void Narrow(const double* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + step() <= count; i += step()) {
    hn::StoreU(hn::DemoteTo(Floats(), hn::LoadU(kD, from + i)), Floats(), to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

void Fill(double value, double* to, int64_t count) {
  int64_t i = 0;
  for (; i + step() <= count; i += step()) hn::StoreU(splat(value), kD, to + i);
  for (; i < count; ++i) to[i] = value;
}

template <typename T>
HWY_INLINE void gather(const T* from, const int32_t* offsets, T* to, int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::Rebind<int32_t, decltype(d)> narrow;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  // Without a stride, whatever is not padding lies at one distance from its position, and a
  // masked load is several times as fast as a gather.
  const int64_t known =
      std::find_if(offsets, offsets + count, [](int32_t at) { return at >= 0; }) - offsets;
  const int64_t shift = known < count ? offsets[known] - known : 0;
  const auto fetch = [&](hn::Vec<decltype(narrow)> listed, int64_t i) HWY_ATTR {
    hn::Vec<decltype(di)> index;
    if constexpr (sizeof(T) == sizeof(int32_t)) {
      index = listed;
    } else {
      index = hn::PromoteTo(di, listed);
    }
    const auto inside = hn::Ge(index, hn::Zero(di));
    const bool adjacent = hn::AllFalse(di, hn::And(inside, hn::Ne(index, hn::Iota(di, shift + i))));
    if (adjacent && HWY_MEM_OPS_MIGHT_FAULT == 0)
      return hn::MaskedLoad(hn::RebindMask(d, inside), d, from + shift + i);
    return hn::MaskedGatherIndex(hn::RebindMask(d, inside), d, from, index);
  };
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(fetch(hn::LoadU(narrow, offsets + i), i), d, to + i);
  if (i == count) return;
  const auto rest = static_cast<size_t>(count - i);
  hn::StoreN(fetch(hn::LoadNOr(hn::Set(narrow, -1), narrow, offsets + i, rest), i), d, to + i,
             rest);
}

void GatherFloats(const float* from, const int32_t* offsets, float* to, int64_t count) {
  gather(from, offsets, to, count);
}

void GatherDoubles(const double* from, const int32_t* offsets, double* to, int64_t count) {
  gather(from, offsets, to, count);
}

float Square(const float* from, float* to, int64_t count, float least) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto least_root = hn::Set(d, std::sqrt(least));
  auto top = hn::Zero(d);
  auto nans = hn::MaskFalse(d);
  for (int64_t i = 0; i < count; i += lanes) {
    const auto size = static_cast<size_t>(count - i);
    const auto x = hn::LoadN(d, from + i, size);
    const auto root = hn::IfThenZeroElse(hn::Eq(x, hn::Zero(d)), hn::Max(hn::Abs(x), least_root));
    const auto square = hn::Mul(root, root);
    top = hn::Max(top, square);
    nans = hn::Or(nans, hn::IsNaN(x));
    hn::StoreN(square, d, to + i, size);
  }
  return hn::AllFalse(d, nans) ? hn::ReduceMax(d, top) : NAN;
}

// `strip` holds one vector of columns of b for each of the k terms.
HWY_INLINE V drift_of(const double* row, int64_t stride, const double* strip, int64_t k,
                      double unit) {
  V sum = splat(0);
  V top = splat(0);
  for (int64_t p = 0; p < k; ++p) {
    sum = hn::MulAdd(splat(row[p * stride]), hn::LoadU(kD, strip + p * step()), sum);
    top = hn::Max(top, hn::Abs(sum));
  }
  // The exponent bits alone give the power of two below the largest prefix sum.
  const V grid = hn::Mul(hn::And(top, splat(HUGE_VAL)), splat(2 * unit));
  const V per_grid = hn::Div(splat(1), grid);

  constexpr int kBinades = 6;
  std::array<V, kBinades> plain;
  std::array<V, kBinades> towards_zero;
  plain.fill(splat(0));
  towards_zero.fill(splat(0));
  for (int64_t p = 0; p < k; ++p) {
    if (row[p * stride] == 0) continue;
    V term = hn::Mul(hn::Mul(splat(row[p * stride]), hn::LoadU(kD, strip + p * step())), per_grid);
    const V direction = hn::CopySignToAbs(splat(1), term);
    HWY_UNROLL(6)
    for (int j = 0; j < kBinades; ++j) {
      const V error = hn::Sub(hn::Round(term), term);
      plain[j] = hn::Add(plain[j], error);
      towards_zero[j] = hn::MulAdd(error, direction, towards_zero[j]);
      term = hn::Add(term, term);
    }
  }
  V worst = splat(0);
  for (int j = 0; j < kBinades; ++j) {
    const V drift = hn::Max(hn::Abs(plain[j]), hn::Abs(towards_zero[j]));
    worst = hn::Max(worst, hn::Mul(drift, splat(1.0 / (1 << j))));
  }
  const V sigma = hn::Mul(worst, hn::Mul(grid, splat(0.25)));
  return hn::IfThenElseZero(hn::IsFinite(sigma), sigma);
}

void Drift(StridedMatrix a, StridedMatrix b, int64_t m, int64_t n, int64_t k, double unit,
           double* out, int64_t out_stride) {
  std::vector<double> strip(k * step());
  for (int64_t first = 0; first < n; first += step()) {
    const int64_t columns = std::min<int64_t>(step(), n - first);
    for (int64_t p = 0; p < k; ++p) {
      for (int64_t c = 0; c < columns; ++c) {
        strip[p * step() + c] = b.data[p * b.row_stride + (first + c) * b.column_stride];
      }
    }
    for (int64_t i = 0; i < m; ++i) {
      hn::StoreN(drift_of(a.data + i * a.row_stride, a.column_stride, strip.data(), k, unit), kD,
                 out + i * out_stride + first, columns);
    }
  }
}

}  // namespace ulpine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpine {

HWY_EXPORT(Widen);
HWY_EXPORT(Narrow);
HWY_EXPORT(Fill);
HWY_EXPORT(GatherFloats);
HWY_EXPORT(GatherDoubles);
HWY_EXPORT(Square);
HWY_EXPORT(Drift);

void copy_run(const float* from, float* to, int64_t count) { std::copy_n(from, count, to); }
void copy_run(const double* from, double* to, int64_t count) { std::copy_n(from, count, to); }

void copy_run(const float* from, double* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Widen)(from, to, count);
}

void copy_run(const double* from, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Narrow)(from, to, count);
}

void fill_run(double value, double* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(Fill)(value, to, count);
}

void gather_run(const float* from, const int32_t* offsets, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(GatherFloats)(from, offsets, to, count);
}

void gather_run(const double* from, const int32_t* offsets, double* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(GatherDoubles)(from, offsets, to, count);
}

float square_run(const float* from, float* to, int64_t count, float least) {
  return HWY_DYNAMIC_DISPATCH(Square)(from, to, count, least);
}

void summation_drift(StridedMatrix a, StridedMatrix b, int64_t m, int64_t n, int64_t k, double unit,
                     double* out, int64_t out_stride) {
  HWY_DYNAMIC_DISPATCH(Drift)(a, b, m, n, k, unit, out, out_stride);
}

}  // namespace ulpine
#endif
