#pragma once

#include <cstdint>

namespace ulpine {

// What correct backends do, and the shadows therefore imitate. docs/oracle.md has each by name.
enum class Rule : uint8_t {
  function_error,
  sum_tails,
  sum_bias,
  shared_draw,
  reassociation,
  exact_arithmetic,
  one_pass_variance,
  flushed_subnormals,
  steps,
  kinks,
  wide_accumulators,
};

// All are on, unless a test takes one away to show what it is for.
class Rules {
 public:
  bool has(Rule rule) const { return (off_ & bit(rule)) == 0; }

  Rules without(Rule rule) const {
    Rules fewer = *this;
    fewer.off_ |= bit(rule);
    return fewer;
  }

 private:
  static uint32_t bit(Rule rule) { return 1U << static_cast<unsigned>(rule); }

  uint32_t off_ = 0;
};

}  // namespace ulpine
