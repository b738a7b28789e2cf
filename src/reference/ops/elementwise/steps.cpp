#include "reference/ops/elementwise/steps.h"

#include "reference/engine/blocks.h"
#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

using Blocks = std::span<const Block>;

Value stairs(Context& context, const Value& x, Block (*step)(const Block&)) {
  if (!is_float(x.dtype)) return x;
  return elementwise(
      context, x.dtype, {x},
      {[step](Blocks in) { return step(in[0]); },
       [step](Noise& n) { staircase_noise(n, step(n.x[0].low()), step(n.x[0].high()), 1); }});
}

Value signum(Call& call) {
  const Value& x = call[0];
  if (!is_float(x.dtype)) {
    return integerwise(x.dtype, x, [](Wide a) -> Wide { return a > 0 ? 1 : a < 0 ? -1 : 0; });
  }
  return elementwise(call.context, x.dtype, {x},
                     {[](Blocks in) { return sign(in[0]); },
                      [](Noise& n) {
                        n.low = sign(n.x[0].low());
                        n.high = sign(n.x[0].high());
                        n.middle = 0;  // what a cancelled or flushed operand gives
                        n.doubt(is_nan(n.y.value), kNanOperand);
                      }});
}

template <typename Compare>
Value compare(Context& context, const Value& a, const Value& b) {
  if (!is_float(a.dtype) && !a.noisy() && !b.noisy()) {
    return integerwise(DType::boolean, a, b,
                       [](Wide x, Wide y) -> Wide { return Compare()(x, y); });
  }
  const auto value = [](Blocks x) { return Compare()(x[0], x[1]); };
  const auto noise = [](Noise& n) {
    n.low = 0;
    n.high = abs(n.x[0].value - n.x[1].value) < kReach * (n.x[0].spread + n.x[1].spread);
    if (n.x.size() > 2) n.high = *n.high & !((n.x[2].value == 0) & n.x[2].noiseless());
  };
  if (!a.noisy() || !b.noisy() || !is_float(a.dtype) || context.format(a.dtype).narrow())
    return elementwise(context, DType::boolean, {a, b}, {value, noise});
  // A number and its copy, as in x == max(x), are no near tie. In 16 bits one may be unrounded.
  const Value gap = elementwise(context, a.dtype, {a, b}, {[](Blocks x) { return x[0] - x[1]; }});
  return elementwise(context, DType::boolean, {a, b, gap}, {value, noise});
}

// An element inherits the doubts of the side that it takes, or of both if rounding could decide.
Tensor chosen_doubts(const Value& condition, const Value& if_true, const Value& if_false,
                     const Shape& shape) {
  if (!if_true.doubts && !if_false.doubts) return {};
  const auto flags_of = [&](const Tensor& flags) {
    return flags ? broadcast_to(flags, shape) : Tensor::zeros(DType::u8, shape);
  };
  const Tensor chosen = broadcast_to(condition.reference(), shape);
  const Tensor unsure = flags_of(selection_doubts(condition));
  const Tensor first = flags_of(if_true.doubts);
  const Tensor second = flags_of(if_false.doubts);
  Tensor doubts(DType::u8, shape);
  for (int64_t i = 0; i < doubts.size(); ++i) {
    const uint8_t a = first.data<uint8_t>()[i];
    const uint8_t b = second.data<uint8_t>()[i];
    doubts.data<uint8_t>()[i] = unsure.data<uint8_t>()[i] != 0   ? a | b
                                : chosen.data<uint8_t>()[i] != 0 ? a
                                                                 : b;
  }
  return any_element(doubts, [](const Block& flags) { return flags; }) ? doubts : Tensor();
}

// Doubles would lose the low bits of large integers.
Value choose_integers(const Value& condition, const Value& if_true, const Value& if_false,
                      const Shape& shape) {
  Value result(if_true.dtype, {});
  const size_t lanes =
      std::max({condition.lanes.size(), if_true.lanes.size(), if_false.lanes.size()});
  for (size_t lane = 0; lane < lanes; ++lane) {
    const Tensor chosen = broadcast_to(condition.lane(lane), shape);
    std::vector<int64_t> values = broadcast_to(if_true.lane(lane), shape).to_integers();
    const std::vector<int64_t> others = broadcast_to(if_false.lane(lane), shape).to_integers();
    for (size_t i = 0; i < values.size(); ++i) {
      if (chosen.data<uint8_t>()[i] == 0) values[i] = others[i];
    }
    result.lanes.push_back(Tensor::from_integers(result.dtype, shape, values));
  }
  return with_doubts(std::move(result), condition.doubts);
}

void choice_noise(Noise& n) {
  const Block gap = abs(n.x[1].value - n.x[2].value) + n.x[1].spread + n.x[2].spread;
  n.reach = select(n.x[0].spread > 0, 0.7 * kReach * gap, 0);
}

Value shrink(Call& call) {
  Context& context = call.context;
  const Value x = is_float(call[0].dtype) ? call[0] : cast(context, call[0], DType::f32);
  const double threshold = call.float_attribute("lambd", 0.5F);
  const Value bias = constant(x.dtype, call.float_attribute("bias", 0));
  const Value above =
      where(context, less(context, rounded_constant(context, x.dtype, threshold), x),
            subtract(context, x, bias), constant(x.dtype, 0));
  const Value result =
      where(context, less(context, x, rounded_constant(context, x.dtype, -threshold)),
            add(context, x, bias), above);
  return cast(context, result, call[0].dtype);
}

Value is_infinite(Call& call) {
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  return elementwise(call.context, DType::boolean, {call[0]}, {[&](Blocks x) {
                       return is_inf(x[0]) & select(x[0] > 0, positive ? 1 : 0, negative ? 1 : 0);
                     }});
}

}  // namespace

void staircase_noise(Noise& n, const Block& at_low, const Block& at_high, const Block& height) {
  // Wider noise crosses steps by itself; jumping to its ends would multiply it at every layer.
  const Block rare = n.x[0].spread < 0.5 * height;
  n.low = select(rare, max(at_low, n.y.value - height), 0);
  n.high = select(rare, min(at_high, n.y.value + height), 0);
  n.middle = n.y.value;
  const Block at_step = rare & (at_low < at_high) & is_finite(at_high - at_low);
  n.least = select(at_step, at_low, 0);
  n.most = select(at_step, at_high, 0);
}

Value floor(Context& context, const Value& x) { return stairs(context, x, floor); }
Value round_even(Context& context, const Value& x) { return stairs(context, x, round_even); }

Value less(Context& context, const Value& a, const Value& b) {
  return compare<std::less<>>(context, a, b);
}

Value equal(Context& context, const Value& a, const Value& b) {
  return compare<std::equal_to<>>(context, a, b);
}

Value where(Context& context, const Value& condition, const Value& if_true, const Value& if_false) {
  const Shape shape =
      broadcast_shapes(condition.shape(), broadcast_shapes(if_true.shape(), if_false.shape()));
  const Tensor doubts = chosen_doubts(condition, if_true, if_false, shape);
  if (!is_float(if_true.dtype)) {
    return with_doubts(choose_integers(condition, if_true, if_false, shape), doubts);
  }
  Elementwise choose{[](Blocks x) { return select(x[0], x[1], x[2]); }};
  if (condition.noisy()) choose.noise = choice_noise;
  const Value a(if_true.dtype, if_true.lanes);
  const Value b(if_false.dtype, if_false.lanes);
  return with_doubts(elementwise(context, a.dtype, {condition, a, b}, choose), doubts);
}

void add_step_kernels(KernelTable& table) {
  const auto comparison = [&]<typename Compare>(const char* op, Compare) {
    table.add(op, [](Call& call) { return compare<Compare>(call.context, call[0], call[1]); });
  };
  comparison("Less", std::less<>());
  comparison("LessOrEqual", std::less_equal<>());
  comparison("Greater", std::greater<>());
  comparison("GreaterOrEqual", std::greater_equal<>());
  comparison("Equal", std::equal_to<>());
  table.add("Floor", [](Call& call) { return floor(call.context, call[0]); });
  table.add("Ceil", [](Call& call) { return stairs(call.context, call[0], ceil); });
  table.add("Round", [](Call& call) { return round_even(call.context, call[0]); });
  table.add("Sign", signum);
  table.add("Where", [](Call& call) { return where(call.context, call[0], call[1], call[2]); });
  table.add("Shrink", shrink);
  table.add("ThresholdedRelu", [](Call& call) {
    const Value& x = call[0];
    const Value threshold =
        rounded_constant(call.context, x.dtype, call.float_attribute("alpha", 1));
    return where(call.context, less(call.context, threshold, x), x, constant(x.dtype, 0));
  });
  table.add("IsInf", is_infinite);
  table.add("IsNaN", [](Call& call) {
    return elementwise(call.context, DType::boolean, {call[0]},
                       {[](Blocks x) { return is_nan(x[0]); }});
  });
}

}  // namespace ulpine
