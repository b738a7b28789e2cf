#include "reference/ops/sums/reductions.h"

#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/fold.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/engine/sums.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/parallel.h"
#include "reference/simd/panels.h"

namespace ulpine {
namespace {

using Axes = std::span<const int64_t>;
using Blocks = std::span<const Block>;

Block first_operand(Blocks x) { return x[0]; }

Fold::Terms elements_of(const Tensor& tensor) {
  return [&tensor](int64_t first, int count) { return read_block(tensor, first, count); };
}

// Combines halves until one term is left.
Value pairwise(Context& context, const Fold& fold, const Value& if_empty,
               Value (*combine)(Context&, const Value&, const Value&)) {
  if (fold.count == 0) return broadcast_to(if_empty, fold.shape);
  const int64_t axis = fold.terms_last ? 1 : 0;
  Value rest = fold.values;
  for (int64_t count = fold.count; count > 1; count = rest.shape()[axis]) {
    const int64_t half = count / 2;
    const std::array parts = {
        combine(context, slice(rest, axis, 0, half), slice(rest, axis, half, half)),
        slice(rest, axis, 2 * half, count % 2)};
    rest = concat(std::span(parts).first(1 + count % 2), axis);
  }
  return reshape(rest, fold.shape);
}

Value integer_constant(DType dtype, int64_t value) {
  return Value(Tensor::from_integers(dtype, {}, std::span(&value, 1)));
}

Tensor drift_of(const Fold& fold, double unit) {
  const Tensor terms = convert(fold.values.reference(), DType::f64);
  const double one = 1;
  const int64_t term_stride = fold.terms_last ? 1 : fold.results;
  const int64_t result_stride = fold.terms_last ? fold.count : 1;
  Tensor drift(DType::f64, fold.shape);
  parallel_for(fold.results, 64, [&](int64_t first, int64_t last) {
    summation_drift({&one, 0, 0},
                    {terms.data<double>() + first * result_stride, term_stride, result_stride}, 1,
                    last - first, fold.count, unit, drift.data<double>() + first, 0);
  });
  return drift;
}

Value float_sum(Context& context, const Fold& fold, bool mean) {
  const Value& x = fold.values;
  Sum sum{.dtype = x.dtype, .terms = fold.count, .total = Value(DType::f64, {}, fold.doubts())};
  if (mean) sum.divisor = static_cast<double>(fold.count);
  for (const Tensor& lane : x.lanes) sum.total.lanes.push_back(fold.sum(elements_of(lane)));
  if (context.shadows == 0) return round_sum(context, sum);

  sum.squares = fold.sum([&](int64_t first, int count) {
    const Block size = abs(read_block(x.reference(), first, count)) + read_spread(x, first, count);
    return size * size;
  });
  if (!mean && !x.noisy()) {
    sum.whole_magnitudes = fold.sum([&](int64_t first, int count) {
      const Block terms = read_block(x.reference(), first, count);
      return select(terms == trunc(terms), abs(terms), HUGE_VAL);
    });
  }
  sum.drift = [&](double unit) { return drift_of(fold, unit); };
  return round_sum(context, sum);
}

// Rule::sum_bias for the mean of `terms` to the given power, in units of the accumulator's
// roundoff.
Value drift_of_mean(const Tensor& terms, int power, Axes axes, double unit) {
  if (!terms) return constant(DType::f64, 0);
  const Fold fold(Value(tabulate(terms.shape(),
                                 [&](int64_t first, int count) {
                                   const Block x = read_block(terms, first, count);
                                   return power == 2 ? x * x : x;
                                 })),
                  axes);
  const Tensor drift = drift_of(fold, unit);
  return Value(tabulate(fold.shape, [&](int64_t first, int count) {
    return read_block(drift, first, count) / (unit * static_cast<double>(fold.count));
  }));
}

// Rule::one_pass_variance: as E[x^2] - mean^2, a variance also has the errors of both those sums.
Value one_pass_variance(Context& context, const Value& variance, const Value& squares, Axes axes,
                        int64_t count) {
  const Moment& moment = squares.moment;
  const Value centre(DType::f64, {moment.mean.reshaped(variance.shape())});
  const Tensor terms =
      moment.terms && moment.terms.shape() == squares.shape() ? moment.terms : Tensor();
  const double unit = context.format(variance.dtype).accumulator;
  return elementwise(
      context, variance.dtype,
      {variance, centre, drift_of_mean(terms, 1, axes, unit), drift_of_mean(terms, 2, axes, unit)},
      {first_operand,
       [&](Noise& n) {
         const double walk = 0.3 * std::sqrt(static_cast<double>(count));
         const Block size = abs(n.x[1].value);
         const Block square = size * size;
         const Block of_squares = max(square * (walk + 0.6), n.x[3].value);
         const Block of_mean =
             2 * size *
             max(0.3 * rough_sqrt(square + n.y.value) + (walk + 0.6) * size, n.x[2].value);
         const Block error = rough_sqrt(of_squares * of_squares + of_mean * of_mean) + square;
         n.sigma = error * (n.format.accumulator / n.format.unit);
         n.doubt(!is_finite(n.y.value), kNanOperand);
         if (!n.format.narrow())
           n.doubt(square * static_cast<double>(count) > n.format.overflow, kOverflow);
       },
       false});
}

// The largest of direction * x, times direction.
Value float_extreme(Context& context, const Fold& fold, double direction) {
  const Value& x = fold.values;
  Value top(DType::f64, {}, fold.doubts());
  for (const Tensor& lane : x.lanes) {
    top.lanes.push_back(fold.max(
        [&](int64_t first, int count) { return read_block(lane, first, count) * direction; }));
  }
  const Value highest(!x.noisy() ? top.reference() : fold.max([&](int64_t first, int count) {
    return read_block(x.reference(), first, count) * direction +
           kReach * read_spread(x, first, count);
  }));
  return elementwise(context, x.dtype, {top, highest},
                     {[&](Blocks in) { return in[0] * direction; },
                      [](Noise& n) {
                        n.reach = n.x[1].value - n.x[0].value;
                        n.doubt(is_nan(n.y.value), kNanOperand);
                      },
                      false});
}

// In some order, the factors above 1 or those below it may all be multiplied first.
Tensor product_range_doubts(Context& context, const Fold& fold) {
  const auto log_sum = [&](double direction) {
    return fold.sum([&](int64_t first, int count) {
      const Block digits = log(abs(read_block(fold.values.reference(), first, count)));
      return select(is_finite(digits), max(digits * direction, 0), 0);
    });
  };
  const Tensor up = log_sum(1);
  const Tensor down = log_sum(-1);
  const FloatFormat format = context.format(fold.values.dtype).stored;
  return convert(tabulate(fold.shape,
                          [&](int64_t first, int count) {
                            const Block growth = read_block(up, first, count);
                            const Block underflows = (read_block(down, first, count) >
                                                      -std::log(format.smallest_normal)) &
                                                     (growth > 1);
                            return ((growth > std::log(format.largest)) | underflows) * kOverflow;
                          }),
                 DType::u8);
}

// For integers, what has no integer result is computed in float32 and truncated.
Value through_float(Context& context, const Value& x,
                    const std::function<Value(const Value&)>& function) {
  return is_float(x.dtype) ? function(x)
                           : cast(context, function(cast(context, x, DType::f32)), x.dtype);
}

Value reduce_sum_square(Context& context, const Value& x, Axes axes) {
  return reduce_sum(context, multiply(context, x, x), axes);
}

Value log_sum_exp(Context& context, const Value& input, Axes axes) {
  return through_float(context, input, [&](const Value& x) {
    const Tensor top = reduce_max(context, x, axes).reference();
    const Value shift(x.dtype, {tabulate(top.shape(), [&](int64_t first, int count) {
                        const Block value = read_block(top, first, count);
                        return select(is_finite(value), value, 0);
                      })});
    const Value powers = apply_function(context, "Exp", subtract(context, x, shift));
    const Value total =
        add(context, apply_function(context, "Log", reduce_sum(context, powers, axes)), shift);
    // With the largest taken out, an infinite one leaves infinity minus infinity.
    const Tensor undefined = tabulate(top.shape(), [&](int64_t first, int count) {
      return (!is_finite(read_block(top, first, count))) * (x.size() == 0 ? 0 : kNanOperand);
    });
    return with_doubts(total, convert(undefined, DType::u8));
  });
}

using Reducer = Value (*)(Context&, const Value&, Axes);

Value by_reading(const Call& call, Reducer reduce, const Value& x, Axes axes) {
  Context& context = call.context;
  const std::string& op = call.node.op;
  // Opset 12's text alone does not say what the extreme of nothing is.
  if (x.size() == 0 && call.opset == 12 && (op == "ReduceMax" || op == "ReduceMin")) {
    return with_doubt(reduce(context, x, axes), kUnspecified);
  }
  // No text says how a fraction becomes an integer: towards zero, down, or to the nearest.
  const bool fractional = op == "ReduceMean" || op == "ReduceL2" || op.starts_with("ReduceLogSum");
  const size_t rounding =
      fractional && !is_float(x.dtype)
          ? ask(call, "integers are rounded", {"towards 0", "down", "to the nearest"})
          : 0;
  if (rounding == 0) return reduce(context, x, axes);
  const Value y = reduce(context, cast(context, x, DType::f64), axes);
  return cast(context, rounding == 1 ? floor(context, y) : round_even(context, y), x.dtype);
}

Value reduction_kernel(Call& call, Reducer reduce) {
  const Value& x = call[0];
  std::vector<int64_t> axes = call.list("axes", 1).value_or(std::vector<int64_t>());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  // Backends take an axis that is named twice as named once.
  for (int64_t& axis : axes) axis = resolve_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());

  Value result = by_reading(call, reduce, x, axes);
  if (call.flag("keepdims", true)) return result;
  Shape kept;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) kept.push_back(x.shape()[axis]);
  }
  return reshape(result, kept);
}

}  // namespace

Value reduce_sum(Context& context, const Value& x, Axes axes) {
  const Fold fold(as_held(context, x), axes);
  if (!is_float(x.dtype)) return pairwise(context, fold, constant(x.dtype, 0), add);
  return fold.count == 1 ? reshape(fold.values, fold.shape) : float_sum(context, fold, false);
}

Value reduce_mean(Context& context, const Value& x, Axes axes) {
  const Fold fold(as_held(context, x), axes);
  if (!is_float(x.dtype)) {
    const Value total = pairwise(context, fold, constant(x.dtype, 0), add);
    return divide(context, total, integer_constant(DType::i64, fold.count));
  }
  Value mean = float_sum(context, fold, true);
  if (fold.count == 0) return with_doubt(std::move(mean), kUnspecified);
  if (x.moment.stage == Moment::Stage::squared && x.moment.mean.size() == mean.size() &&
      context.shadows != 0 && context.rules.has(Rule::one_pass_variance)) {
    return one_pass_variance(context, mean, x, axes, fold.count);
  }
  mean.moment = {Moment::Stage::mean, mean.reference()};
  if (context.shadows != 0 && context.rules.has(Rule::sum_bias)) mean.moment.terms = x.reference();
  return mean;
}

Value reduce_max(Context& context, const Value& x, Axes axes) {
  const Fold fold(as_held(context, x), axes);
  if (is_float(x.dtype)) return float_extreme(context, fold, 1);
  return pairwise(context, fold, integer_constant(x.dtype, lowest_integer(x.dtype)), maximum);
}

Value reduce_min(Context& context, const Value& x, Axes axes) {
  const Fold fold(as_held(context, x), axes);
  if (is_float(x.dtype)) return float_extreme(context, fold, -1);
  const auto highest = static_cast<int64_t>(highest_integer(x.dtype));
  return pairwise(context, fold, integer_constant(x.dtype, highest), minimum);
}

Value reduce_product(Context& context, const Value& x, Axes axes) {
  const Fold fold(x, axes);
  Value product = pairwise(context, fold, constant(x.dtype, 1), multiply);
  if (!is_float(x.dtype) || context.shadows == 0) return product;
  const Tensor doubts = product_range_doubts(context, fold);
  if (!any_element(doubts, [](const Block& flags) { return flags; })) return product;
  context.overflowed = true;
  return with_doubts(std::move(product), doubts);
}

void add_reduction_kernels(KernelTable& table) {
  const auto reduction = [&](const char* op, Reducer reduce) {
    table.add(op, [reduce](Call& call) { return reduction_kernel(call, reduce); });
  };
  reduction("ReduceSum", reduce_sum);
  reduction("ReduceMean", reduce_mean);
  reduction("ReduceMax", reduce_max);
  reduction("ReduceMin", reduce_min);
  reduction("ReduceProd", reduce_product);
  reduction("ReduceSumSquare", reduce_sum_square);
  reduction("ReduceLogSumExp", log_sum_exp);
  reduction("ReduceL1", [](Context& context, const Value& x, Axes axes) {
    return reduce_sum(context, absolute(context, x), axes);
  });
  reduction("ReduceL2", [](Context& context, const Value& x, Axes axes) {
    return apply_function(context, "Sqrt", reduce_sum_square(context, x, axes));
  });
  reduction("ReduceLogSum", [](Context& context, const Value& x, Axes axes) {
    return apply_function(context, "Log", reduce_sum(context, x, axes));
  });
}

}  // namespace ulpine
