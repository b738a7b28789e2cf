#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "base/random.h"
#include "reference/rules.h"
#include "reference/settings.h"
#include "tensor/float_format.h"
#include "tensor/tensor.h"

namespace ulpine {

// Rounding is taken to reach this many standard deviations, and no further.
constexpr double kReach = 8;

// How often the bodies of Loop, Scan and SequenceMap may run, all counted together, in one run.
constexpr int64_t kMostIterations = 1'000'000;

// How a correct backend rounds the values of one declared type.
struct Format {
  FloatFormat stored;
  double unit;         // the unit roundoff, u
  double accumulator;  // that of sums and statistics (Rule::wide_accumulators)
  double least_noise;  // the sigma of a result near the subnormals (Rule::flushed_subnormals)
  bool flushes;        // whether subnormals may become zero
  double overflow;     // magnitudes from here on round to infinity

  bool narrow() const { return stored.mantissa_bits < 16; }
};

class Reading;

// The state of one run. Operators run one after another, so it needs no locks.
struct Context {
  int shadows = 0;
  uint64_t seed = 0;
  Leeway leeway;
  Rules rules;
  Reading* reading = nullptr;  // of what the specification leaves open; null for the first

  // Inputs that a backend showed in 16 bits, and that their readers may have had unrounded.
  std::span<const std::string> rounded_inputs;
  int64_t iterations = 0;
  bool keep_own_noise = false;  // set while the current node leads straight to a graph output
  bool overflowed = false;      // set when the current node's result may overflow
  bool stepped = false;         // set once rounding may have changed the side of a step
  bool rough_products = false;  // see run_roughly()
  bool only_last_sum = false;   // of a fused operator rounds, as in Rounding::at_outputs
  uint64_t draws = 0;
  // The results of Rule::sum_bias, by the order of their sums, where several runs of one reference
  // share them.
  std::map<uint64_t, Tensor>* drifts = nullptr;
  uint64_t sums = 0;
  // With this, large products get Rule::sum_bias for a sample of their elements only. The largest
  // ratio of such a bias to the rest of its element's noise tells what the others may have.
  bool samples_drift = false;
  double sampled_bias = 0;

  // The reference lane of a value that the next elementwise pass to read it may overwrite.
  const std::byte* donated = nullptr;

  Format format(DType dtype) const;
  // Names the random stream of one noisy step.
  uint64_t next_stream() { return mix(seed, draws++); }
};

}  // namespace ulpine
