#pragma once

#include <span>
#include <string_view>

#include "reference/engine/elementwise.h"

namespace ulpine {

struct Coefficients {
  double alpha = 0;
  double beta = 0;
};

// A float operator of one operand: its meaning beside its rounding (Rule::function_error).
struct Function {
  std::string_view op;
  Block (*value)(const Block& x, Coefficients);
  double relative = 2;  // in units of u times |y|; 16-bit kernels work in float32 and get at most 1
  // Further error in units of u, where the usual ways to compute it cancel or lose digits.
  Block (*absolute)(const Block& x, const Block& y, Coefficients) = nullptr;
  void (*adjust)(Noise&) = nullptr;  // whatever else: what is exact, and what is undecided
  bool has_tail = false;  // `absolute` is that of kAbsoluteTail, which the best forms do not have
  // No result lies outside these, even if it is undecided. Both are 0 if any may.
  double least = 0;
  double most = 0;
  std::string_view alpha_name = "alpha";
  std::string_view beta_name = "beta";
  Coefficients defaults;
};

inline Block sigmoid(const Block& x) { return 1 / (1 + exp(-x)); }

std::span<const Function> activation_functions();

Value apply_function(Context& context, const Function& function, const Value& x, Coefficients with);

}  // namespace ulpine
