#pragma once

#include <functional>
#include <span>
#include <string>

#include "judge/case.h"

namespace ulpine {

// How `bench --verify` judges. The defaults are IREE's.
struct VerifyParams {
  double f16_threshold = 1e-3;
  double bf16_threshold = 1e-2;
  double f32_threshold = 1e-4;
  double f64_threshold = 1e-4;
  double rtol = 1e-5;
  bool thresholds_given = false;
  Judging judging;  // for the oracle, where no outputs are stored
};

// A suite's `verify_params` are flags of the command line, whose parser reads them.
// Throws InputError.
using VerifyFlagReader = std::function<void(std::span<const std::string> words, VerifyParams&)>;

// Differs if the verdict could.
std::string describe(const VerifyParams& params);

}  // namespace ulpine
