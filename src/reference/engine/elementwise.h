#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>

#include "reference/engine/context.h"
#include "reference/engine/value.h"
#include "reference/simd/block.h"

namespace ulpine {

// One block of an operand or a result, as a noise rule sees it.
struct Operand {
  Block value;   // the reference
  Block spread;  // the standard deviation of the shadows
  Block addends;

  // Noise is sized by what the shadows hold, not by the reference alone.
  Block magnitude() const { return abs(value) + spread; }
  Block low() const { return value - kReach * spread; }
  Block high() const { return value + kReach * spread; }
  Block noiseless() const { return spread == 0; }
  Block near_zero() const { return abs(value) <= 2 * kReach * spread; }
};

// What a noise rule is given, and what it fills in.
struct Noise {
  // As an aggregate it would be cleared whole for every block, at some 20 kB.
  Noise(std::span<const Operand> operands, const Operand& result, const Format& rounding,
        const Context& context, std::array<uint8_t, Block::kCapacity>& flags, bool& flagged)
      : x(operands),
        y(result),
        format(rounding),
        rules(context.rules),
        leeway(context.leeway),
        doubts(flags),
        doubted(flagged) {}

  std::span<const Operand> x;
  const Operand& y;  // before this operator's noise
  const Format& format;
  const Rules& rules;
  const Leeway& leeway;

  // In units of u. Leave `sigma` unset if the operator never rounds, as Max does.
  std::optional<Block> sigma;
  Block shared;  // signed; multiplied by one draw for all elements (Rule::shared_draw)
  Block bias;    // signed; added to every shadow as it is, and so it grows with depth
  // How far y moves when the operands move by kReach deviations (Rule::kinks).
  std::optional<Block> reach;
  // For steps: the results at both ends of the operands' reach, and one between them (Rule::steps).
  std::optional<Block> low, high, middle;
  // As Value::least and Value::most. Those of a step hold only where nothing is in doubt.
  std::optional<Block> least, most;
  Block addends;
  bool keeps_infinity = false;  // an infinite operand gives an infinite result

  void doubt(const Block& where, Doubt why);
  Block in_doubt() const;
  // Whether the declared type holds `value` exactly.
  Block representable(const Block& value) const;

  std::array<uint8_t, Block::kCapacity>& doubts;
  bool& doubted;
};

struct Elementwise {
  std::function<Block(std::span<const Block>)> value;
  std::function<void(Noise&)> noise;  // empty for an exact operator
  bool reads_spread = true;  // clear it to save the work, if `noise` ignores the operands' spread
};

// Broadcasts the operands, read as doubles, and applies `op` to every lane. Operands' doubts are
// inherited. `result` may be an integer type or bool, for steps.
Value elementwise(Context& context, DType result, std::span<const Value> operands,
                  const Elementwise& op);
inline Value elementwise(Context& context, DType result, std::initializer_list<Value> operands,
                         const Elementwise& op) {
  return elementwise(context, result, std::span(operands.begin(), operands.size()), op);
}

// Says that x is read by one more elementwise pass and by nothing after it. If nothing else holds
// its lanes, that pass works in place, which keeps a chain of passes in cache. False if not.
bool donate_buffer(Context& context, const Value& x);

// An input or a weight as a backend may hold it: with subnormals flushed, or rounded to the
// precision that the backend was allowed. elementwise() does this by itself.
Value as_held(Context& context, const Value& x);

// Adds independent noise of `sigma` units of u; sigma broadcasts, and only its reference is read.
Value add_noise(Context& context, const Value& x, const Value& sigma);

}  // namespace ulpine
