#include "reference/engine/grid.h"

#include <bit>
#include <numbers>

namespace ulpine {
namespace {

double leading_bit(double x) {
  constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) & kExponent);
}

}  // namespace

// Rounding to multiples of q errs by q / sqrt(12).
Block grid_step(const Block& sigma) { return each(sigma * (2 * std::numbers::sqrt3), leading_bit); }

double grid_stretch(uint64_t key) { return 1 + static_cast<double>(key >> 12) * 0x1p-52; }

Block on_grid(const Block& x, const Block& step, const Block& sigma) {
  const Block error = round_even(x / step) * step - x;
  const Block reach = 4 * sigma;
  return select(is_finite(error) & (sigma > 0), x + min(max(error, -reach), reach), x);
}

}  // namespace ulpine
