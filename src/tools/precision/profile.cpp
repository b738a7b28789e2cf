#include "tools/precision/profile.h"

namespace ulpine::precision {
namespace {

constexpr int kBitsInBinade = 5;
constexpr int kBinsPerSign = 256 << kBitsInBinade;
constexpr size_t kMostBins = 200;

// Rises with the position.
int fine_bin(double position) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(position));
  const auto size = static_cast<int>((bits << 1) >> (24 - kBitsInBinade));
  return std::signbit(position) ? kBinsPerSign - 1 - size : kBinsPerSign + size;
}

// Joins 2^level fine bins from 2^-7 to 2^9, where most of a model's values lie, and more outside.
int coarse_bin(int fine, int level) {
  const int size = fine < kBinsPerSign ? kBinsPerSign - 1 - fine : fine - kBinsPerSign;
  const int exponent = (size >> kBitsInBinade) - 127;
  const int bits = exponent >= -7 && exponent < 9 ? level : std::min(2 * level + 2, 8);
  return fine >> bits << bits;
}

}  // namespace

void ProfileBin::add(const ProfileBin& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  count += other.count;
  non_finite += other.non_finite;
  most = std::max(most, other.most);
  sum += other.sum;
}

void Profile::add(std::span<const double> positions, const Chunk& chunk, const Tally& tally) {
  const int64_t counted = tally.finite + tally.non_finite;
  if (counted == 0) return;
  fine_.resize(size_t{2} * kBinsPerSign);
  // A sweep gives runs that lie in one bin.
  const int bin = fine_bin(positions.front());
  if (counted == chunk.size && bin == fine_bin(positions.back()) &&
      std::ranges::is_sorted(positions)) {
    fine_[bin].add({positions.front(), positions.back(), counted, tally.non_finite,
                    tally.most[kUlp], tally.sum[kUlp]});
    return;
  }
  // Neighbours often share a bin, and adding them up apart from it keeps them in registers.
  for (int i = 0; i < chunk.size;) {
    const int own = fine_bin(positions[i]);
    double low = HUGE_VAL, high = -HUGE_VAL, most = 0, sum = 0;
    int64_t count = 0, non_finite = 0;
    for (; i < chunk.size && fine_bin(positions[i]) == own; ++i) {
      const double at = positions[i];
      const double error = chunk.errors[kUlp][i];
      if (std::isnan(chunk.exact[i]) || !std::isfinite(at)) continue;
      low = at < low ? at : low;
      high = at > high ? at : high;
      most = error > most ? error : most;
      sum += error > 0 ? error : 0;
      ++count;
      non_finite += error < 0 ? 1 : 0;
    }
    fine_[own].add({low, high, count, non_finite, most, sum});
  }
}

std::vector<ProfileBin> Profile::bins() const {
  for (int level = 0;; ++level) {
    std::vector<ProfileBin> joined;
    int previous = -1;
    for (int i = 0; i < std::ssize(fine_); ++i) {
      if (fine_[i].count == 0) continue;
      if (coarse_bin(i, level) != previous) joined.emplace_back();
      previous = coarse_bin(i, level);
      joined.back().add(fine_[i]);
    }
    if (joined.size() <= kMostBins) return joined;
  }
}

}  // namespace ulpine::precision
