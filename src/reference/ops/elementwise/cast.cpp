#include "reference/ops/elementwise/cast.h"

#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

using Blocks = std::span<const Block>;

template <typename Function>
Block each_of(const Block& x, Function function) {
  if (x.uniform()) return function(x[0]);
  Block result = Block::of_size(x.size());
  std::transform(x.data(), x.data() + x.size(), result.data(), function);
  return result;
}

bool holds_all(DType to, DType from) {
  const FloatFormat& wide = float_format(to);
  if (!is_float(from)) return info(from).bits <= wide.mantissa_bits + 1;
  const FloatFormat& narrow = float_format(from);
  return wide.mantissa_bits >= narrow.mantissa_bits && wide.largest >= narrow.largest &&
         wide.smallest_normal <= 2 * narrow.smallest_normal;
}

// The reference is not rounded, as backends may skip the cast. The shadows stand for the rounding.
Value to_float(Context& context, const Value& x, DType to) {
  const bool narrowed = context.format(to).stored.mantissa_bits < float_format(to).mantissa_bits;
  if (holds_all(to, x.dtype) && !narrowed) {
    if (is_float(x.dtype)) return relabel(to == DType::f64 ? as_held(context, x) : x, to);
    Value result(to, {}, x.doubts);
    for (const Tensor& lane : x.lanes) result.lanes.push_back(convert(lane, DType::f64));
    return result;
  }
  Value result = elementwise(
      context, to, {x},
      {[](Blocks in) { return in[0]; },
       [&](Noise& n) {
         const Block size = abs(n.y.value);
         const Block fits = to == DType::f64 ? size <= 0x1p53 : n.representable(n.y.value);
         const Block exact =
             n.rules.has(Rule::exact_arithmetic) ? fits & n.y.noiseless() : Block(0);
         n.sigma = select(exact, 0, 0.6 * size);
         n.shared = 0.5 * *n.sigma;
         n.keeps_infinity = true;
       },
       false});
  result.moment = x.moment;
  return result;
}

// Casting to 8 bits or fewer is quantisation: the model means it, so the reference does it too.
template <typename Quantise>
Value quantise(Context& context, const Value& x, DType to, Quantise function) {
  return elementwise(context, to, {x},
                     {[&](Blocks in) { return each_of(in[0], function); },
                      [&](Noise& n) {
                        const FloatFormat& format = n.format.stored;
                        if (any(n.x[0].spread)) {
                          const Block low = each_of(n.x[0].low(), function);
                          const Block high = each_of(n.x[0].high(), function);
                          staircase_noise(
                              n, low, high,
                              2 * n.format.unit * max(abs(n.y.value), format.smallest_normal));
                          n.doubt(is_finite(low) != is_finite(high), kOverflow);
                        }
                        if (to == DType::f4e2m1) n.doubt(is_nan(n.x[0].value), kUnspecified);
                        if (to == DType::f8e8m0) n.doubt(n.x[0].value < 0, kUnspecified);
                      }});
}

struct Narrowing {
  bool saturate = true;
  bool infinity_saturates = true;  // also in the types without negative zero
  std::string round_mode = "up";   // for float8_e8m0
};

double power_of_two(double value, const Narrowing& how) {
  const FloatFormat& format = float_format(DType::f8e8m0);
  const double size = std::abs(value);
  if (std::isnan(size)) return size;
  double power = size;
  if (size > 0 && std::isfinite(size)) {
    power = std::ldexp(1.0, std::ilogb(size));
    const bool up =
        how.round_mode == "up" ? size > power : how.round_mode == "nearest" && size >= 1.5 * power;
    if (up) power *= 2;
  }
  const double held = std::clamp(power, format.smallest_normal, format.largest);
  return how.saturate || held == power ? held : NAN;
}

Value to_tiny_float(Context& context, const Value& x, DType to, const Narrowing& how) {
  if (to == DType::f8e8m0) {
    return quantise(context, x, to, [&](double value) { return power_of_two(value, how); });
  }
  const double largest = float_format(to).largest;
  const bool unsigned_zero = to == DType::f8e4m3fnuz || to == DType::f8e5m2fnuz;
  return quantise(context, x, to, [&](double value) {
    const bool clamps =
        how.saturate && (std::isfinite(value) || how.infinity_saturates || !unsigned_zero);
    return round_to(clamps ? std::clamp(value, -largest, largest) : value, to);
  });
}

Value float_to_integer(Context& context, const Value& x, DType to) {
  if (to == DType::boolean) {
    return elementwise(context, to, {x},
                       {[](Blocks in) { return in[0] != 0; },
                        [](Noise& n) {
                          n.low = 0;
                          n.high = abs(n.x[0].value) < kReach * n.x[0].spread;
                        }});
  }
  const auto lowest = static_cast<double>(lowest_integer(to));
  const double past_highest = std::ldexp(1.0, info(to).bits - (info(to).is_signed ? 1 : 0));
  // ONNX's note on the 4-bit types rounds to nearest, but its Python reference truncates.
  const bool nearest = info(to).bits < 8;
  return elementwise(context, to, {x},
                     {[=](Blocks in) { return nearest ? round_even(in[0]) : trunc(in[0]); },
                      [=](Noise& n) {
                        const Block low = trunc(n.x[0].low());
                        const Block high = trunc(n.x[0].high());
                        staircase_noise(n, low, high, 1);
                        n.doubt(!((low >= lowest) & (high < past_highest)), kOutOfRange);
                        if (!nearest) return;
                        const Block fraction = abs(n.x[0].value - trunc(n.x[0].value));
                        n.doubt(fraction + kReach * n.x[0].spread >= 0.5, kUnspecified);
                      }});
}

Value convert_value(Context& context, const Value& x, DType to, const Narrowing& how) {
  if (x.dtype == to) return x;
  if (is_float(to)) {
    return size_of(to) == 1 ? to_tiny_float(context, x, to, how) : to_float(context, x, to);
  }
  if (is_float(x.dtype)) return float_to_integer(context, x, to);
  Value result(to, {}, x.doubts);
  for (const Tensor& lane : x.lanes) result.lanes.push_back(convert(lane, to));
  if (info(to).bits >= 32) result.candidates = x.candidates;
  return result;
}

// Before opset 24 the text makes infinity NaN in the types without negative zero, and ONNX's Python
// reference saturates it.
bool saturates_infinity(const Call& call, DType to) {
  if (call.opset >= 24 || (to != DType::f8e4m3fnuz && to != DType::f8e5m2fnuz)) return true;
  return any_element(call[0].reference(), [](const Block& x) { return is_inf(x); }) &&
         ask(call, "infinity becomes", {"NaN", "the largest number"}) == 1;
}

Value cast_as_told(Call& call, DType to) {
  const Narrowing how{.saturate = call.flag("saturate", true),
                      .infinity_saturates = saturates_infinity(call, to),
                      .round_mode = call.string_attribute("round_mode", "up")};
  if (to == DType::undefined) refuse("it names no type to cast to");
  if (how.round_mode != "up" && how.round_mode != "down" && how.round_mode != "nearest") {
    refuse("round_mode is \"{}\", not up, down or nearest", how.round_mode);
  }
  const bool to_16_bits = is_float(to) && size_of(to) == 2 && !holds_all(to, call[0].dtype);
  if (to_16_bits && !call.context.leeway.allows(kSkippedCast)) {
    return quantise(call.context, call[0], to, [to](double value) { return round_to(value, to); });
  }
  return convert_value(call.context, call[0], to, how);
}

}  // namespace

Value cast(Context& context, const Value& x, DType to, bool saturate) {
  return convert_value(context, x, to, {.saturate = saturate});
}

Value rounded_constant(Context& context, DType dtype, double value) {
  return dtype == DType::f64 ? constant(dtype, value)
                             : cast(context, constant(DType::f32, value), dtype);
}

void add_cast_kernels(KernelTable& table) {
  table.add("Cast", [](Call& call) {
    return cast_as_told(call, call.dtype_attribute("to", DType::undefined));
  });
  table.add("CastLike", [](Call& call) { return cast_as_told(call, call[1].dtype); });
}

}  // namespace ulpine
