#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/precision/errors.h"

namespace ulpine::precision {

struct ProfileBin {
  double low = HUGE_VAL,
         high = -HUGE_VAL;  // the least and the greatest position that was seen in it
  int64_t count = 0;
  int64_t non_finite = 0;
  double most = 0, sum = 0;  // of the finite errors, in ulp

  void add(const ProfileBin& other);
};

// The error in ulp against a position: an input, or the exact result.
class Profile {
 public:
  void add(std::span<const double> positions, const Chunk& chunk, const Tally& tally);

  // In order, none empty, and few enough to plot. They are narrowest around 1.
  std::vector<ProfileBin> bins() const;

 private:
  std::vector<ProfileBin> fine_;
};

}  // namespace ulpine::precision
