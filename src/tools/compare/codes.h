#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/random.h"
#include "tools/compare/side.h"

// Codes are the small integers or floats that a quantised tensor holds.
namespace ulpine::diff {

// One scale and zero point for a whole tensor.
struct Grid {
  double scale = 1;
  double zero = 0;
  double low = 0;  // the range that it can show, in real numbers
  double high = 0;
  bool holds_codes = false;  // or else the value is dequantised already
};

// Of a value that varies and was quantised, if one grid serves all of it.
std::optional<Grid> grid_of(const Side& side, const std::string& name, const Lookup& values);

// Whether the node gives codes on a fixed grid, and some are at its ends, and so may be clipped.
bool may_have_clipped(const Side& side, const Node& node, const Lookup& values);

// The codes that a model holds, in whatever order of elements.
class KnownCodes {
 public:
  void add(const Data& value);
  bool has(const Tensor& codes) const;

 private:
  std::unordered_set<uint64_t> fingerprints_;
};

// The places of the operands that the node reads as quantised, unless the other model has the same
// codes: then both lose the same.
std::vector<size_t> newly_quantised(const Node& node, const std::vector<Data>& operands,
                                    const KnownCodes& shared);

// Moves each element of that operand one step up or down.
Tensor dithered(const Node& node, const Tensor& operand, Random& random);

// Rounding to a grid errs by this share of a step, in the root mean square: 1 / sqrt(12).
inline constexpr double kRoundingInSteps = 0.28867513459481287;

}  // namespace ulpine::diff
