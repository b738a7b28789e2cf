// Linear quantisation, and the products of quantised tensors.

#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/spatial/convolution.h"
#include "reference/ops/sums/matmul.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

// The type in which arithmetic on values of `dtype` is done.
DType arithmetic_type(DType dtype) {
  return is_float(dtype) && info(dtype).bits >= 16 ? dtype : DType::f32;
}

Value zero_point(const Call& call, size_t index, DType dtype) {
  if (!call.has(index)) return Value(Tensor::zeros(dtype, {}));
  if (call[index].dtype != dtype) {
    refuse("a zero point must be {}, not {}", name_of(dtype), name_of(call[index].dtype));
  }
  return call[index];
}

// Exporters write one number as a scalar or as a list of one, and mix the two.
void check_pair(const Call& call, size_t scale_index) {
  if (!call.has(scale_index + 1)) return;
  const Value& scale = call[scale_index];
  const Value& zero = call[scale_index + 1];
  if (scale.shape() != zero.shape() && (scale.size() != 1 || zero.size() != 1)) {
    refuse("a scale of shape {} has a zero point of shape {}", describe(scale.shape()),
           describe(zero.shape()));
  }
}

Value per_tensor(const Value& parameter) {
  if (parameter.size() != 1 || parameter.rank() > 1) {
    refuse("a scale or zero point must be a scalar, not of shape {}", describe(parameter.shape()));
  }
  return reshape(parameter, {});
}

// Shapes a scale or a zero point to broadcast against a tensor of shape `x`.
Value per_axis(const Value& parameter, const Shape& x, int64_t axis, int64_t block = 0) {
  if (block < 0) refuse("its block size is {}", block);
  if (block == 0 && parameter.size() == 1) return per_tensor(parameter);
  axis = resolve_axis(axis, std::ssize(x));
  const Shape wanted =
      block == 0 ? Shape{x[axis]}
                 : replace_axis(x, axis, {x[axis] / block + (x[axis] % block != 0 ? 1 : 0)});
  if (parameter.shape() != wanted) {
    refuse("a scale or zero point for the shape {} must have the shape {}, not {}", describe(x),
           describe(wanted), describe(parameter.shape()));
  }
  if (block == 0) return reshape(parameter, replace_axis(Shape(x.size(), 1), axis, wanted));
  return pick(parameter, axis, index_table({x[axis]}, [&](int64_t i) { return i / block; }));
}

Value per_attributes(const Call& call, const Value& parameter) {
  return per_axis(parameter, call[0].shape(), call.int_attribute("axis", 1),
                  call.int_attribute("block_size", 0));
}

Value spread_zero_point(const Call& call, DType dtype) {
  check_pair(call, 1);
  const Value zero = zero_point(call, 2, dtype);
  return zero.size() == 1 ? per_tensor(zero) : per_attributes(call, zero);
}

// Backends also count steps from the bottom of the range, as x * a + b. That rounds at the size of
// the range, however few the steps are (Rule::reassociation).
Value counted_from_bottom(Context& context, const Value& steps, DType codes) {
  if (!context.rules.has(Rule::reassociation) || info(codes).bits > 16) return steps;
  const double reach = std::ldexp(0.5, info(codes).bits);
  const auto noise = [reach](Noise& n) {
    const double in_units = std::min(float_format(DType::f32).unit_roundoff() / n.format.unit, 1.0);
    const Block fine = 256 * n.y.value;
    n.sigma = select(n.x[0].noiseless() & (fine == trunc(fine)), 0, 0.6 * in_units * reach);
  };
  return elementwise(context, steps.dtype, {steps},
                     {.value = [](std::span<const Block> x) { return x[0]; }, .noise = noise});
}

// saturate(round(steps) + zero), in the type of `zero`.
Value quantize(Context& context, const Value& steps, const Value& zero, bool saturate = true) {
  if (is_float(zero.dtype)) {
    return cast(context, add(context, steps, cast(context, zero, steps.dtype)), zero.dtype,
                saturate);
  }
  const auto lowest = static_cast<double>(lowest_integer(zero.dtype));
  const auto highest = static_cast<double>(highest_integer(zero.dtype));
  const auto shifted = [&](const Block& x, const Block& by) {
    return select(is_nan(x), 0, min(max(x + by, lowest), highest));
  };
  const Value whole = round_even(context, counted_from_bottom(context, steps, zero.dtype));
  const auto end = [](const Tensor& known) {
    return known ? Value(known) : constant(DType::f64, 0);
  };
  const auto noise = [&](Noise& n) {
    n.doubt(is_nan(n.x[0].value), kNanOperand);
    const Block at_step = n.x[2].value < n.x[3].value;
    n.least = select(at_step, shifted(n.x[2].value, n.x[1].low()), 0);
    n.most = select(at_step, shifted(n.x[3].value, n.x[1].high()), 0);
  };
  Value result = elementwise(
      context, zero.dtype, {whole, zero, end(whole.least), end(whole.most)},
      {.value = [&](std::span<const Block> x) { return shifted(x[0], x[1]); }, .noise = noise});
  if (zero.doubts) result.least = result.most = {};
  return result;
}

Value quantize_linear(Call& call) {
  Context& context = call.context;
  const DType result =
      call.dtype_attribute("output_dtype", call.has(2) ? call[2].dtype : DType::u8);
  const DType precision = arithmetic_type(call.dtype_attribute("precision", call[1].dtype));
  const Value scale = per_attributes(call, cast(context, call[1], precision));
  return quantize(context, divide(context, cast(context, call[0], precision), scale),
                  spread_zero_point(call, result), call.flag("saturate", true));
}

// One rounding for the product, and one more for each factor that the result's type cannot hold.
// It may also be done as x * scale + offset, with an offset of up to `reach` steps
// (Rule::reassociation).
void dequantizing_noise(Noise& n, double reach) {
  const Block steps = n.x[0].value - n.x[1].value;
  const Block conversions = !n.representable(steps) + !n.representable(n.x[2].value);
  const Block exact = n.y.noiseless() & n.representable(n.y.value) & !conversions &
                      Block(n.rules.has(Rule::exact_arithmetic) ? 1 : 0);
  n.sigma = select(exact, 0, 0.6 * sqrt(1 + conversions) * n.y.magnitude());
  if (n.rules.has(Rule::reassociation) && reach > 0) {
    const Block offset = (reach + abs(n.x[1].value)) * abs(n.x[2].value);
    const double in_units = std::min(float_format(DType::f32).unit_roundoff() / n.format.unit, 1.0);
    n.sigma = max(*n.sigma, select(fits_mantissa(n.x[2].value, 0), 0, 0.6 * in_units * offset));
  }
  n.shared = select(exact, 0, 0.3 * n.y.value);
  n.doubt(is_finite(steps) & (abs(steps) >= n.format.overflow), kOverflow);
}

Value dequantize_linear(Call& call) {
  const DType result = arithmetic_type(call.dtype_attribute("output_dtype", call[1].dtype));
  const Value zero = spread_zero_point(call, call[0].dtype);
  if (zero.dtype == DType::i32 && any_element(zero.reference(), [](const Block& z) { return z; })) {
    refuse("the zero point of int32 must be 0");
  }
  const bool has_grid = !is_float(zero.dtype) && zero.dtype != DType::i32;
  const double reach = has_grid ? std::ldexp(0.5, info(zero.dtype).bits) : 0;
  const auto value = [](std::span<const Block> x) { return (x[0] - x[1]) * x[2]; };
  Values operands{call[0], zero, per_attributes(call, call[1])};
  if (!call[0].least || zero.noisy() || call[1].noisy() || zero.doubts || call[1].doubts) {
    return elementwise(call.context, result, operands,
                       {value, [reach](Noise& n) { dequantizing_noise(n, reach); }});
  }
  // At a step, only the values of its two codes are possible.
  operands.insert(operands.end(), {Value(call[0].least), Value(call[0].most)});
  const auto noise = [reach](Noise& n) {
    dequantizing_noise(n, reach);
    const auto end = [&](int i) { return (n.x[i].value - n.x[1].value) * n.x[2].value; };
    const Block at_step = (n.x[3].value < n.x[4].value) & !n.in_doubt();
    const Block slack = kReach * (n.format.unit * *n.sigma + n.format.least_noise);
    n.least = select(at_step, min(end(3), end(4)) - slack, 0);
    n.most = select(at_step, max(end(3), end(4)) + slack, 0);
  };
  return elementwise(call.context, result, operands, {value, noise});
}

// A tensor of zeros has the scale 1. The function body of onnx 1.22 divides 0 by 0 there.
Values dynamic_quantize_linear(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  if (x.dtype != DType::f32) refuse("it takes float32, not {}", name_of(x.dtype));
  const Value all = reshape(x, {x.size()});
  const Value zero = constant(x.dtype, 0);
  const Value low = minimum(context, reshape(reduce_min(context, all, Shape{0}), {}), zero);
  const Value high = maximum(context, reshape(reduce_max(context, all, Shape{0}), {}), zero);
  const Value range = subtract(context, high, low);
  // A backend may find a scale this small to be zero.
  const double least = range.reference().double_at(0) - kReach * spread_of(range).double_at(0);
  const bool all_zero = range.reference().double_at(0) == 0 && least == 0 && !range.doubts;
  Value scale = least < 255 * 0x1p-126 ? constant(x.dtype, 1)
                                       : divide(context, range, constant(x.dtype, 255));
  if (least < 255 * 0x1p-126 && !all_zero) scale = with_doubt(std::move(scale), kUnspecified);
  const Value offset = quantize(context, divide(context, negate(context, low), scale),
                                Value(Tensor::zeros(DType::u8, {})));
  const Value codes = quantize(context, divide(context, x, scale), offset);
  // The formula gives 0, where implementations guard their division in one of two ways.
  const size_t reading = all_zero ? ask(call, "the scale of zeros is", {"1", "0", "1/255"}) : 0;
  if (reading != 0) scale = rounded_constant(context, x.dtype, reading == 1 ? 0 : 1.0 / 255);
  return {codes, scale, offset};
}

Value centred(Context& context, const Value& x, const Value& zero, DType wide) {
  return elementwise(context, wide, {x, zero},
                     {.value = [](std::span<const Block> v) { return v[0] - v[1]; }, .noise = {}});
}

// A parameter of each row (axis -2) or column (axis -1), as a vector or with every axis.
Value per_line(const Value& parameter, const Value& matrix, int64_t axis) {
  if (parameter.rank() <= 1) return per_axis(parameter, matrix.shape(), axis);
  const int64_t summed = axis == -1 ? -2 : -1;
  if (broadcast_shapes(parameter.shape(), matrix.shape()) != matrix.shape() ||
      parameter.shape()[parameter.rank() + summed] != 1 ||
      parameter.shape()[parameter.rank() + axis] != matrix.shape()[matrix.rank() + axis]) {
    refuse("a scale or zero point of shape {} does not fit the shape {}",
           describe(parameter.shape()), describe(matrix.shape()));
  }
  return parameter;
}

Value centred_product(Call& call, size_t a, size_t a_zero, size_t b, size_t b_zero) {
  const DType wide = is_float(call[a].dtype) || is_float(call[b].dtype) ? DType::f32 : DType::i32;
  const auto factor = [&](size_t x, size_t zero, int64_t axis) {
    return centred(call.context, call[x],
                   per_line(zero_point(call, zero, call[x].dtype), call[x], axis), wide);
  };
  const Value left = factor(a, a_zero, -2);
  return matmul(call.context, left, factor(b, b_zero, -1));
}

Value centred_convolution(Call& call, size_t x, size_t x_zero, size_t w, size_t w_zero,
                          const Value& bias) {
  const Value x_offset = per_tensor(zero_point(call, x_zero, call[x].dtype));
  const Value w_offset = per_axis(zero_point(call, w_zero, call[w].dtype), call[w].shape(), 0);
  const Value input = centred(call.context, call[x], x_offset, DType::i32);
  return convolve(call, input, centred(call.context, call[w], w_offset, DType::i32), bias);
}

// Operands 6 and 7 are the result's scale and zero point.
Value requantize(Call& call, const Value& sums, const Value& a_scale, const Value& b_scale) {
  Context& context = call.context;
  check_pair(call, 1);
  check_pair(call, 4);
  const Value ratio = divide(context, multiply(context, a_scale, b_scale), per_tensor(call[6]));
  const Value factor = cast(context, ratio, DType::f32);
  return quantize(context, multiply(context, cast(context, sums, DType::f32), factor),
                  per_tensor(call[7]));
}

Value quantized_matmul(Call& call) {
  const Value sums = centred_product(call, 0, 2, 3, 5);
  // The scales broadcast against a matrix, so the axis that a vector lost is put back meanwhile.
  Shape matrix = sums.shape();
  if (call[3].rank() == 1) matrix.push_back(1);
  if (call[0].rank() == 1) matrix.insert(matrix.end() - 1, 1);
  return reshape(requantize(call, reshape(sums, matrix), per_line(call[1], call[0], -2),
                            per_line(call[4], call[3], -1)),
                 sums.shape());
}

Value quantized_convolution(Call& call) {
  const Value sums = centred_convolution(call, 0, 2, 3, 5, call.has(8) ? call[8] : Value());
  return requantize(call, sums, per_tensor(call[1]), per_axis(call[4], sums.shape(), 1));
}

}  // namespace

void add_quantization_kernels(KernelTable& table) {
  table.add("QuantizeLinear", quantize_linear);
  table.add("DequantizeLinear", dequantize_linear);
  table.add_multi("DynamicQuantizeLinear", dynamic_quantize_linear);
  table.add("MatMulInteger", [](Call& call) { return centred_product(call, 0, 2, 1, 3); });
  table.add("ConvInteger", [](Call& call) { return centred_convolution(call, 0, 2, 1, 3, {}); });
  table.add("QLinearMatMul", quantized_matmul);
  table.add("QLinearConv", quantized_convolution);
}

}  // namespace ulpine
