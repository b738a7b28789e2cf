#pragma once

#include <span>
#include <string>
#include <string_view>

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

// One of the flags that a command line and a suite's `verify_params` share.
struct VerifyFlag {
  std::string_view name;   // with dashes
  std::string_view value;  // its name in the help; empty for a switch
  std::string_view help;
  void (*set)(VerifyParams&, std::string_view);  // throws InputError
};

std::span<const VerifyFlag> verify_flags();

// Takes "--name=value", or "--name" and "value", with _ for -. Throws InputError.
void apply_verify_flags(std::span<const std::string> words, VerifyParams& params);

// Differs if the verdict could.
std::string describe(const VerifyParams& params);

}  // namespace ulpine
