#pragma once

#include <cstdint>

namespace ulpine {

// A well-mixed function of both words, for deriving independent streams from one seed.
constexpr uint64_t mix(uint64_t seed, uint64_t stream) {
  uint64_t z = seed + 0x9e3779b97f4a7c15ULL * (stream + 1);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

// SplitMix64. The standard distributions differ between libraries, so these are our own.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(mix(seed, 0)) {}

  uint64_t bits() { return mix(seed_, drawn_++); }
  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  // In [low, high], both included.
  int64_t between(int64_t low, int64_t high);
  double normal();

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

}  // namespace ulpine
