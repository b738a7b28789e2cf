#pragma once

#include "reference/simd/block.h"

// What every rounding operator does with each block, each in one loop.
namespace ulpine {

struct RoundingSizes {
  double unit;
  double least_noise;
  double flushed_below;  // 0 if nothing is
};

// `sigma`, in units of u, as an absolute size. What is not finite takes no noise.
Block absolute_noise(const Block& value, const Block& sigma, RoundingSizes sizes);
// `part` times `unit`, where that is finite and `sigma` is not 0.
Block where_noisy(const Block& sigma, const Block& part, double unit);
// |value| + reach * (spread + sigma)
Block furthest_size(const Block& value, const Block& spread, const Block& sigma, double reach);

}  // namespace ulpine
