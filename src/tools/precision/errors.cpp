#include "tools/precision/errors.h"

namespace ulpine::precision {
namespace {

// In ulp. A function computed in float64 is off by far less.
constexpr double kTieWidth = 0x1p-22;

[[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]] Tally compare_all(
    Chunk& chunk, const FloatFormat& format) {
  const double smallest = format.smallest_normal;
  const double largest = format.largest;
  const double epsilon = 2 * format.unit_roundoff();
  // What would follow the largest number. Infinity, and all beyond it, count as this.
  const double limit = std::ldexp(2.0, std::ilogb(largest));
  const double* gots = chunk.got.data();
  const double* exacts = chunk.exact.data();
  double* absolutes = chunk.errors[kAbsolute].data();
  double* relatives = chunk.errors[kRelative].data();
  double* ulps = chunk.errors[kUlp].data();
  const int count = chunk.size;
  double finite = 0, lost = 0, correct = 0, ties = 0;
  double sum_abs = 0, sum_rel = 0, sum_ulp = 0, most_abs = 0, most_rel = 0, most_ulp = 0;
#pragma omp simd reduction(+ : finite, lost, correct, ties, sum_abs, sum_rel, sum_ulp) \
    reduction(max : most_abs, most_rel, most_ulp)
  for (int i = 0; i < count; ++i) {
    const double given = gots[i];
    const double truth = exacts[i];
    const double got = given > limit ? limit : given < -limit ? -limit : given;
    const double exact = truth > limit ? limit : truth < -limit ? -limit : truth;
    const double size = std::abs(exact) > smallest ? std::abs(exact) : smallest;
    const auto binade = std::bit_cast<uint64_t>(size < largest ? size : largest) >> 52 << 52;
    const double step = std::bit_cast<double>(binade) * epsilon;
    const double rounded = (exact + step * 0x1.8p52) - step * 0x1.8p52;

    const bool right = got == rounded;
    const bool known = !std::isnan(truth);
    const bool has_error = known & (right | (std::abs(given) < HUGE_VAL));
    const bool overflows = right & (std::abs(rounded) == limit);
    // A result within the type is as far off as it truly is, even from an answer beyond the type.
    const double aim = ((std::abs(got) < limit) & (std::abs(truth) < HUGE_VAL)) ? truth : exact;
    const double absolute = (has_error & !overflows) ? std::abs(got - aim) : 0;
    const double relative = absolute / (std::abs(aim) > size ? std::abs(aim) : size);
    const double ulp = absolute / step;
    const double missing = (known & !has_error) ? 1 : 0;
    absolutes[i] = absolute - missing;
    relatives[i] = relative - missing;
    ulps[i] = ulp - missing;

    finite += has_error ? 1.0 : 0.0;
    lost += missing;
    correct += right ? 1.0 : 0.0;
    ties += std::abs(exact - rounded) > (0.5 - kTieWidth) * step ? 1.0 : 0.0;
    sum_abs += absolute;
    sum_rel += relative;
    sum_ulp += ulp;
    most_abs = absolute > most_abs ? absolute : most_abs;
    most_rel = relative > most_rel ? relative : most_rel;
    most_ulp = ulp > most_ulp ? ulp : most_ulp;
  }
  return {static_cast<int64_t>(finite),  static_cast<int64_t>(lost),
          static_cast<int64_t>(correct), static_cast<int64_t>(ties),
          {sum_abs, sum_rel, sum_ulp},   {most_abs, most_rel, most_ulp}};
}

}  // namespace

void Tally::add(const Tally& other) {
  finite += other.finite;
  non_finite += other.non_finite;
  correct += other.correct;
  near_ties += other.near_ties;
  for (const Metric metric : kMetrics) {
    sum[metric] += other.sum[metric];
    most[metric] = std::max(most[metric], other.most[metric]);
  }
}

Tally Chunk::compare(const FloatGrid& grid) { return compare_all(*this, grid.format()); }

bool is_near_tie(const FloatGrid& grid, double exact) {
  const double size = std::min(std::abs(exact), grid.format().largest + grid.step(exact));
  const double steps = size / grid.step(size);
  return std::abs(steps - std::floor(steps) - 0.5) < kTieWidth;
}

}  // namespace ulpine::precision
