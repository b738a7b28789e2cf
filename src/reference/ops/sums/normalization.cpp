#include <array>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/spatial/window.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

using Axes = std::span<const int64_t>;

struct Statistics {
  Value mean, centred, variance;
};

Statistics statistics(Context& context, const Value& x, Axes axes) {
  Statistics s{.mean = reduce_mean(context, x, axes)};
  s.centred = subtract(context, x, s.mean);
  s.variance = reduce_mean(context, multiply(context, s.centred, s.centred), axes);
  return s;
}

// x in the type that its statistics are kept in (Rule::wide_accumulators).
Value stashed(Call& call, const Value& x, bool has_stash_type) {
  if (has_stash_type) return cast(call.context, x, call.dtype_attribute("stash_type", DType::f32));
  return size_of(x.dtype) < 4 && call.context.rules.has(Rule::wide_accumulators) &&
                 !call.context.leeway.narrow_accumulators
             ? cast(call.context, x, DType::f32)
             : x;
}

Value standard_deviation(Call& call, const Value& variance) {
  const Value epsilon = constant(variance.dtype, call.float_attribute("epsilon", 1e-5F));
  return apply_function(call.context, "Sqrt", add(call.context, variance, epsilon));
}

// Lines up a parameter that starts at the channel axis.
Value per_channel(const Value& parameter, const Value& x) {
  if (x.rank() < 2 && parameter.size() == 1) return reshape(parameter, {});
  Shape shape = parameter.shape();
  if (std::ssize(shape) >= x.rank() || shape.empty() || shape[0] != x.shape()[1]) {
    refuse("a parameter {} does not fit the channels of {}", describe(shape), describe(x.shape()));
  }
  shape.resize(x.rank() - 1, 1);
  return reshape(parameter, shape);
}

// (x - mean) * gain + bias. Backends fold it to x * gain + (bias - mean * gain), or into the
// weights before it, so each of those terms rounds at its own size (Rule::reassociation).
Value shift_and_scale(Context& context, DType dtype, const Value& x, const Value& mean,
                      const Value& gain, const Value& bias) {
  const auto value = [](std::span<const Block> in) { return (in[0] - in[1]) * in[2] + in[3]; };
  return elementwise(
      context, dtype, {x, mean, gain, bias},
      {value, [](Noise& n) {
         const Block size = max(n.x[0].magnitude(), n.x[0].addends);
         const Block terms = (size + n.x[1].magnitude()) * n.x[2].magnitude();
         n.sigma =
             0.6 * (abs(n.y.value) +
                    (n.rules.has(Rule::reassociation) ? terms + abs(n.x[3].value) : Block(0)));
         n.shared = 0.25 * *n.sigma;
         n.doubt(terms > (n.format.narrow() ? float_format(DType::f32).largest : n.format.overflow),
                 kOverflow);
       }});
}

Values batch_normalization(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  if (x.rank() == 0) refuse("its input has no batch axis");
  const auto finish = [&](const Value& mean, const Value& variance) {
    const Value deviation = standard_deviation(call, variance);
    const Value scale = cast(context, per_channel(call[1], x), deviation.dtype);
    return shift_and_scale(context, x.dtype, x, mean, divide(context, scale, deviation),
                           per_channel(call[2], x));
  };
  const bool training = call.opset >= 14 ? call.flag("training_mode") : call.wants(1);
  if (!training) return {finish(per_channel(call[3], x), per_channel(call[4], x))};

  std::vector<int64_t> axes = axis_range(1 + call[3].rank(), x.rank());
  axes.push_back(0);
  const Statistics s = statistics(context, stashed(call, x, false), axes);
  const double momentum = call.float_attribute("momentum", 0.9F);
  const auto like = [&](const Value& old, const Value& current) {
    return cast(context, reshape(current, old.shape()), old.dtype);
  };
  const auto running = [&](const Value& old, const Value& current) {
    return add(context, scale(context, old, momentum),
               scale(context, like(old, current), 1 - momentum));
  };
  // Only opset 14 says that the running variance is the population's, and not the sample's.
  const double count = static_cast<double>(x.size()) / static_cast<double>(s.variance.size());
  const bool of_sample =
      call.opset < 14 && count > 1 &&
      ask(call, "the running variance is", {"the population's", "the sample's"}) == 1;
  const Value variance = of_sample ? scale(context, s.variance, count / (count - 1)) : s.variance;
  // What the old opsets save for the gradient is for each backend to choose.
  return {finish(s.mean, s.variance), running(call[3], s.mean), running(call[4], variance),
          with_doubt(like(call[3], s.mean), kUnspecified),
          with_doubt(like(call[4], s.variance), kUnspecified)};
}

Value instance_normalization(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  const auto axes = axis_range(2, 2 + std::ssize(spatial_extents(x)));
  const Statistics s = statistics(context, stashed(call, x, false), axes);
  const Value deviation = standard_deviation(call, s.variance);
  const Value gain =
      divide(context, cast(context, per_channel(call[1], x), deviation.dtype), deviation);
  return shift_and_scale(context, x.dtype, x, s.mean, gain, per_channel(call[2], x));
}

std::vector<int64_t> trailing_axes(const Call& call) {
  const int64_t rank = call[0].rank();
  return axis_range(resolve_axis(call.int_attribute("axis", -1), rank), rank);
}

Value times_scale(Call& call, const Value& normalised) {
  broadcast_strides(call[1].shape(), normalised.shape());
  return multiply(call.context, normalised, call[1]);
}

// The variance may be lost to rounding, but epsilon still keeps the divisor from zero.
Value with_range_of_normalised(Call& call, Value y, const Statistics& s) {
  if (!y.doubts || !call.context.keep_own_noise || s.centred.doubts) return y;
  // A variance that comes out negative eats into epsilon. It leaves less than this one time in
  // 10^8.
  constexpr double kLeastShareLeft = 1e-8;
  const double gain = 1 / std::sqrt(kLeastShareLeft * call.float_attribute("epsilon", 1e-5F));
  const Value bias = call.has(2) ? call[2] : constant(y.dtype, 0);
  if (!std::isfinite(gain) || call[1].doubts || bias.doubts) return y;
  const Value range = elementwise(call.context, DType::f64, {s.centred, call[1], bias},
                                  {[](std::span<const Block> x) { return x[0]; },
                                   [&](Noise& n) {
                                     const auto furthest = [&](int i) {
                                       return abs(n.x[i].value) + kReach * n.x[i].spread;
                                     };
                                     n.most = furthest(0) * gain * furthest(1) + furthest(2);
                                     n.least = -*n.most;
                                   }});
  y.least = range.least;
  y.most = range.most;
  return y;
}

Values layer_normalization(Call& call) {
  Context& context = call.context;
  const Statistics s = statistics(context, stashed(call, call[0], true), trailing_axes(call));
  const Value deviation = standard_deviation(call, s.variance);
  Value y = times_scale(call, cast(context, divide(context, s.centred, deviation), call[0].dtype));
  if (call.has(2)) {
    broadcast_strides(call[2].shape(), y.shape());
    y = add(context, y, call[2]);
  }
  y = with_range_of_normalised(call, std::move(y), s);
  if (!call.wants(2)) return {y, s.mean};
  return {y, s.mean, divide(context, constant(deviation.dtype, 1), deviation)};
}

Values rms_normalization(Call& call) {
  Context& context = call.context;
  const Value x = stashed(call, call[0], true);
  const Value power = reduce_mean(context, multiply(context, x, x), trailing_axes(call));
  const Value deviation = standard_deviation(call, power);
  const Value normalised = cast(context, divide(context, x, deviation), call[0].dtype);
  Values results{times_scale(call, cast(context, normalised, call[1].dtype))};
  if (call.wants(1)) results.push_back(divide(context, constant(deviation.dtype, 1), deviation));
  return results;
}

// Scale and bias are per group in opset 18, and per channel from 21 on.
Value group_normalization(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  const auto groups = call.required<int64_t>("num_groups");
  if (x.rank() < 2 || groups < 1 || x.shape()[1] % groups != 0) {
    refuse("the channels of {} do not make {} groups", describe(x.shape()), groups);
  }
  const int64_t members = x.shape()[1] / groups;
  const Value grouped = reshape(x, {x.shape()[0], groups, members, extent(x.shape(), 2, x.rank())});
  const Shape parameters = {groups, call.opset < 21 ? 1 : members, 1};
  const Statistics s =
      statistics(context, stashed(call, grouped, call.opset >= 21), std::array<int64_t, 2>{2, 3});
  const Value deviation = standard_deviation(call, s.variance);
  const Value gain =
      divide(context, cast(context, reshape(call[1], parameters), deviation.dtype), deviation);
  return reshape(
      shift_and_scale(context, x.dtype, grouped, s.mean, gain, reshape(call[2], parameters)),
      x.shape());
}

Value mean_variance_normalization(Call& call) {
  Context& context = call.context;
  const Value x = stashed(call, call[0], false);
  Shape axes = call.ints_attribute("axes", {0, 2, 3});
  if (axes.empty() && call.opset >= 29) axes = axis_range(0, x.rank());
  const Statistics s = statistics(context, x, axes);
  Value deviation = apply_function(context, "Sqrt", s.variance);
  // Before opset 29 the function body adds this to the deviation, and the text's formula does not.
  if (call.opset >= 29 || ask(call, "the deviation gets", {"1e-9 added", "nothing added"}) == 0)
    deviation = add(context, deviation, constant(x.dtype, call.float_attribute("epsilon", 1e-9F)));
  return cast(context, divide(context, s.centred, deviation), call[0].dtype);
}

Value lp_normalization(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  const int64_t p = call.int_attribute("p", 2);
  if (p != 1 && p != 2) refuse("p is {}, not 1 or 2", p);
  const std::array axes = {call.int_attribute("axis", -1)};
  const Value norm =
      p == 1 ? reduce_sum(context, absolute(context, x), axes)
             : apply_function(context, "Sqrt", reduce_sum(context, multiply(context, x, x), axes));
  const Value zero = constant(x.dtype, 0);
  return where(context, equal(context, norm, zero), zero, divide(context, x, norm));
}

}  // namespace

void add_normalization_kernels(KernelTable& table) {
  table.add_multi("BatchNormalization", batch_normalization);
  table.add_multi("LayerNormalization", layer_normalization);
  table.add("InstanceNormalization", instance_normalization);
  table.add_multi("RMSNormalization", rms_normalization);
  table.add_multi("SimplifiedLayerNormalization", rms_normalization);
  table.add("GroupNormalization", group_normalization);
  table.add("MeanVarianceNormalization", mean_variance_normalization);
  table.add("LpNormalization", lp_normalization);
}

}  // namespace ulpine
