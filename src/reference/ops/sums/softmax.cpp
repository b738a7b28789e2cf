#include "reference/ops/sums/softmax.h"

#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/fold.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

using Blocks = std::span<const Block>;

// Each lane's largest score. It cancels, so it needs no noise of its own.
Value row_maxima(const Value& x, int64_t axis) {
  const Fold fold(x, std::span(&axis, 1));
  Value top(DType::f64, {});
  for (const Tensor& lane : fold.values.lanes) {
    top.lanes.push_back(
        fold.max([&](int64_t first, int count) { return read_block(lane, first, count); }));
  }
  return top;
}

// A masked score that may have overflowed to minus infinity weighs nothing either way.
Value forgive_masked(Value x, const Value& top) {
  if (!x.doubts) return x;
  const Tensor tops = broadcast_to(top.reference(), x.shape());
  const Tensor flags = tabulate(x.shape(), [&](int64_t first, int count) {
    const Block score = read_block(x.reference(), first, count);
    const Block highest = score + kReach * read_spread(x, first, count);
    const Block doubts = read_block(x.doubts, first, count);
    const Block masked = (score < 0) & (highest < read_block(tops, first, count) - 200);
    return select(masked & (doubts == kMayBeInfinite), 0, doubts);
  });
  const bool left = any_element(flags, [](const Block& doubts) { return doubts; });
  x.doubts = left ? convert(flags, DType::u8) : Tensor();
  return x;
}

// The roundings of x - top and of exp(), in one pass.
void weight_noise(Noise& n) {
  const Block gap = n.x[0].value - n.x[1].value;
  const bool generous = n.rules.has(Rule::function_error);
  const double relative = !generous ? 0.6 : n.format.narrow() ? 1 : 2;
  n.sigma = (relative + (generous ? 0.8 : 0.6) * min(abs(gap), 800)) * n.y.value;
  // In 16 bits the errors are roundings, and not those of one approximation.
  n.shared = (n.format.narrow() ? 0.08 : 0.25) * *n.sigma;
  if (n.leeway.allows(kScaledSoftmax)) {
    // Each score is scaled or shifted, and so rounded, before the largest is taken from it.
    const Block scores = min(abs(n.x[0].value) + abs(n.x[1].value), 1 / n.format.accumulator);
    n.sigma = *n.sigma + (0.6 * n.format.accumulator / n.format.unit) * scores * n.y.value;
    // Paddle raises each score to this far below the largest, so no weight is ever 0.
    constexpr double kWidestGap = 64;
    const Block floor = select(gap < -kWidestGap, std::exp(-kWidestGap) / n.format.unit, 0);
    n.sigma = *n.sigma + floor;
    n.shared = n.shared + floor;
  }
  const Block spread = n.x[0].spread + n.x[1].spread;
  if (any(spread > 0.05)) n.reach = exp(min(gap + kReach * spread, 0)) - n.y.value;
  n.doubt(!is_finite(n.x[1].value), kNanOperand);
}

Value weights(Context& context, const Value& x, const Value& top) {
  return elementwise(context, x.dtype, {forgive_masked(x, top), top},
                     {[](Blocks in) { return exp(in[0] - in[1]); }, weight_noise});
}

// Before opset 13, all axes from `axis` on are normalised together.
Value softmax_kernel(Call& call, Value (*normalise)(Context&, const Value&, int64_t)) {
  const Value& x = call[0];
  const int64_t axis = resolve_axis(call.int_attribute("axis", call.opset < 13 ? 1 : -1), x.rank());
  if (call.opset >= 13) return normalise(call.context, x, axis);
  const Value rows = reshape(x, {extent(x.shape(), 0, axis), extent(x.shape(), axis, x.rank())});
  return reshape(normalise(call.context, rows, 1), x.shape());
}

}  // namespace

Value softmax(Context& context, const Value& x, int64_t axis) {
  const Value powers = weights(context, x, row_maxima(x, axis));
  // The total is at least 1 in every lane, so unlike a division this has no pole.
  const Value share =
      elementwise(context, x.dtype, {reduce_sum(context, powers, std::span(&axis, 1))},
                  {[](Blocks total) { return 1 / total[0]; }});
  donate_buffer(context, powers);
  return elementwise(context, x.dtype, {powers, share},
                     {.value = [](Blocks in) { return in[0] * in[1]; },
                      .noise =
                          [](Noise& n) {
                            n.sigma = 0.6 * n.y.magnitude();
                            n.shared = 0.3 * n.y.value;
                            if (n.doubted) {
                              n.least = 0;
                              n.most = 1;
                            }
                          },
                      .reads_spread = false});
}

Value log_softmax(Context& context, const Value& x, int64_t axis) {
  const Value top = row_maxima(x, axis);
  const Value total = reduce_sum(context, weights(context, x, top), std::span(&axis, 1));
  // Some take x - (top + log(total)), which rounds at the size of top.
  const Value logarithm = apply_function(context, "Log", total);
  if (x.dtype != DType::f64) {
    return subtract(context, x, add(context, relabel(top, x.dtype), logarithm));
  }
  // In float64 the reference would lose those digits itself, and take the sum for exact.
  return elementwise(context, x.dtype, {x, top, logarithm},
                     {[](Blocks in) { return in[0] - in[1] - in[2]; },
                      [](Noise& n) {
                        n.sigma = 0.6 * (abs(n.x[1].value + n.x[2].value) + abs(n.y.value) + 1);
                        n.keeps_infinity = true;
                      }});
}

void add_softmax_kernels(KernelTable& table) {
  table.add_in_place("Softmax", [](Call& call) { return softmax_kernel(call, softmax); });
  table.add("LogSoftmax", [](Call& call) { return softmax_kernel(call, log_softmax); });
}

}  // namespace ulpine
