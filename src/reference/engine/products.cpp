#include "reference/engine/products.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "reference/engine/blocks.h"
#include "reference/engine/elementwise.h"
#include "reference/engine/integers.h"
#include "reference/engine/sums.h"
#include "reference/parallel.h"
#include "reference/simd/panels.h"

namespace ulpine {
namespace {

constexpr Arithmetic kDouble{DType::f64};
constexpr Arithmetic kSingle{DType::f32};
// Squares are raised to this, so that no product of two underflows float32.
constexpr float kLeastSquare = 0x1p-62F;
// Larger weights get no shadows of their own: the noise of the sum covers their rounding.
constexpr int64_t kLargestHeld = 1 << 14;

Tensor for_blas(const Tensor& tensor) {
  const bool fits_float =
      is_float(tensor.dtype()) ? size_of(tensor.dtype()) <= 4 : size_of(tensor.dtype()) <= 2;
  return convert(tensor, fits_float ? DType::f32 : DType::f64);
}

Value blas_operand(Context& context, const Value& x) {
  Value operand = x.size() <= kLargestHeld ? as_held(context, x) : x;
  for (Tensor& lane : operand.lanes) lane = for_blas(lane);
  return operand;
}

Tensor mapped(const Tensor& x, const std::function<Block(const Block&)>& function) {
  return tabulate(x.shape(),
                  [&](int64_t first, int count) { return function(read_block(x, first, count)); });
}

Tensor magnitudes(const Tensor& x) {
  return mapped(x, [](const Block& value) { return abs(value); });
}

Tensor wide_squares(const Value& x) {
  return tabulate(x.shape(), [&](int64_t first, int count) {
    const Block size = abs(read_block(x.reference(), first, count)) + read_spread(x, first, count);
    return size * size;
  });
}

// An operand's squared magnitudes and, if asked, its shadows less its reference, in float32.
struct Narrowed {
  Tensor squares;
  Tensor differences;     // all shadows, joined along axis 0
  bool in_range = false;  // whether float32 serves, with neither overflow nor much lost below
};

Narrowed narrow(const Value& x, bool with_differences) {
  Narrowed result{.squares = Tensor(DType::f32, x.shape())};
  auto* squares = result.squares.data<float>();
  std::atomic<float> top = 0;
  const auto shadows = static_cast<int64_t>(x.lanes.size()) - 1;
  if (with_differences) {
    Shape joined = x.shape();
    joined[0] *= shadows;
    result.differences = Tensor(DType::f32, joined);
  }
  if (!x.noisy() && x.reference().dtype() == DType::f32) {
    parallel_for(x.size(), 1 << 16, [&](int64_t first, int64_t last) {
      const float* from = x.reference().data<float>() + first;
      raise_to(top, square_run(from, squares + first, last - first, kLeastSquare));
    });
  } else {
    for_each_block(x.size(), [&](int64_t first, int count) {
      const Block reference = read_block(x.reference(), first, count);
      Block variance;
      for (int64_t shadow = 0; shadow < shadows; ++shadow) {
        const Block change = read_block(x.lanes[shadow + 1], first, count) - reference;
        add_squared_deviation(variance, change, 0);
        if (with_differences)
          write_block(change, result.differences, shadow * x.size() + first, count);
      }
      const Block spread =
          rough_sqrt(variance * (1.0 / static_cast<double>(std::max<int64_t>(shadows, 1))));
      write_block(abs(reference) + spread, result.squares, first, count);
      raise_to(top, square_run(squares + first, squares + first, count, kLeastSquare));
    });
  }
  result.in_range = top >= 0x1p-24F && top <= 0x1p50F;
  return result;
}

// Shadows differ from the reference by little, and the map is linear, so float32 carries those
// differences with digits to spare, in one product for all. False if the operands do not allow it.
bool carry_in_float32(const Bilinear& map, const Value& a, const Value& b, Sum& sum) {
  constexpr int64_t kWorthIt = 1 << 18;
  if (sum.dtype == DType::f64 || sum.total.size() * map.terms < kWorthIt) return false;
  const bool as_differences = a.noisy() && !b.noisy();
  const Narrowed left = narrow(a, as_differences);
  {
    const Narrowed right = narrow(b, false);
    if (!left.in_range || !right.in_range) return false;
    sum.squares = map.apply(left.squares, right.squares, kSingle);
  }
  if (!as_differences) return true;
  const Tensor shifts = map.apply(left.differences, b.reference(), kSingle);
  const Shape& shape = sum.total.shape();
  sum.shifts = Value(DType::f64, {Tensor::zeros(DType::f32, shape)});
  for (int64_t first = 0; first < shifts.size(); first += sum.total.size()) {
    sum.shifts.lanes.push_back(shifts.view(first, shape));
  }
  return true;
}

// Every result that a flagged element of either operand has a part in.
Tensor reached_doubts(const Bilinear& map, const Value& a, const Value& b) {
  Tensor doubts;
  for (const Value* x : {&a, &b}) {
    if (!x->doubts) continue;
    const auto* flags = x->doubts.data<uint8_t>();
    int why = std::accumulate(flags, flags + x->size(), 0, std::bit_or<>());
    if (why == 0) continue;
    if ((why & kMayBeInfinite) != 0) why = (why & ~kMayBeInfinite) | kOverflow;
    const Tensor flagged = for_blas(x->doubts);
    const Tensor ones(DType::f32, (x == &a ? b : a).shape());
    std::fill_n(ones.data<float>(), ones.size(), 1.0F);
    const Tensor hits =
        x == &a ? map.apply(flagged, ones, kSingle) : map.apply(ones, flagged, kSingle);
    if (!doubts) doubts = Tensor::zeros(DType::u8, hits.shape());
    for (int64_t i = 0; i < hits.size(); ++i) {
      doubts.data<uint8_t>()[i] |= hits.data<float>()[i] != 0 ? why : 0;
    }
  }
  return doubts;
}

// Whether an infinite operand gives infinity or NaN depends on the order, and on skipped zeros.
Tensor infinite_dot_products(const Value& a, const Value& b, const Tensor& total) {
  if (!any_element(a.reference(), is_inf) && !any_element(b.reference(), is_inf)) return {};
  return convert(mapped(total, [](const Block& y) { return select(is_finite(y), 0, kNanOperand); }),
                 DType::u8);
}

bool whole(const Value& x) {
  return !x.noisy() &&
         !any_element(x.reference(), [](const Block& value) { return value != trunc(value); });
}

// Exact modulo 2^64: integers wider than 16 bits are cut into 16-bit digits, whose products
// float64 sums without error.
Tensor integer_product(const Bilinear& map, const Tensor& a, const Tensor& b) {
  const auto digit = [](const Tensor& x, int place) {
    std::vector<int64_t> values = x.to_integers();
    for (int64_t& value : values) value = (value >> (16 * place)) & 0xffff;
    return Tensor::from_integers(DType::f64, x.shape(), values);
  };
  Tensor total;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; i + j < 4; ++j) {
      const Tensor part = map.apply(digit(a, i), digit(b, j), kDouble);
      if (!total) total = Tensor::zeros(DType::u64, part.shape());
      for (int64_t at = 0; at < part.size(); ++at) {
        total.data<uint64_t>()[at] += static_cast<uint64_t>(part.data<double>()[at])
                                      << (16 * (i + j));
      }
    }
  }
  return total;
}

double largest_magnitude(const Tensor& x) {
  double top = 0;
  for (int64_t first = 0; first < x.size(); first += Block::kCapacity) {
    const int count = block_size(first, x.size());
    top = std::max(top, largest(abs(read_block(x, first, count))));
  }
  return top;
}

Value integer_sums(const Bilinear& map, const Value& a, const Value& b) {
  Value result(a.dtype, {}, reached_doubts(map, a, b));
  const auto lowest = static_cast<double>(lowest_integer(a.dtype));
  const auto highest = static_cast<double>(highest_integer(a.dtype));
  Tensor right;
  double right_top = 0;
  for (size_t lane = 0; lane < std::max(a.lanes.size(), b.lanes.size()); ++lane) {
    if (lane == 0 || b.noisy()) {
      right = for_blas(b.lane(lane));
      right_top = largest_magnitude(right);
    }
    const Tensor left = for_blas(a.lane(lane));
    const Tensor total = map.apply(left, right, kDouble);
    const double bound = largest_magnitude(left) * right_top * static_cast<double>(map.terms);
    if (bound >= 0x1p53 && map.terms > (1 << 21)) {
      throw Unsupported("an exact product of wide integers has more than 2^21 terms");
    }
    result.lanes.push_back(convert(
        bound < 0x1p53 ? total : integer_product(map, a.lane(lane), b.lane(lane)), a.dtype));
    const auto outside = [&](const Block& y) {
      return ((y < lowest) | (y > highest)) * kOutOfRange;
    };
    if (any_element(total, outside)) {
      result = with_doubts(std::move(result), convert(mapped(total, outside), DType::u8));
    }
  }
  return result;
}

}  // namespace

Value sum_of_products(Context& context, const Bilinear& map, const Value& left, const Value& right,
                      const Value& addend) {
  if (left.dtype != right.dtype) {
    refuse("it multiplies {} by {}", name_of(left.dtype), name_of(right.dtype));
  }
  if (!is_float(left.dtype)) {
    Value total = integer_sums(map, left, right);
    if (addend.lanes.empty()) return total;
    return integerwise(total.dtype, total, addend, [](Wide a, Wide b) { return a + b; });
  }

  const Value a = blas_operand(context, left);
  const Value b = blas_operand(context, right);
  const bool rough = context.rough_products && a.dtype != DType::f64;
  const Tensor total = map.apply(a.reference(), b.reference(), rough ? kSingle : kDouble);
  Sum sum{.dtype = a.dtype, .terms = map.terms, .total = Value(total), .addend = addend};
  if (context.shadows == 0) return round_sum(context, sum);

  sum.total.doubts = reached_doubts(map, a, b);
  if (!carry_in_float32(map, a, b, sum)) {
    sum.squares = map.apply(wide_squares(a), wide_squares(b), kDouble);
    sum.total = with_doubts(sum.total, infinite_dot_products(a, b, total));
  }
  const size_t lanes = sum.shifts.lanes.empty() ? std::max(a.lanes.size(), b.lanes.size()) : 1;
  for (size_t lane = 1; lane < lanes; ++lane) {
    sum.total.lanes.push_back(map.apply(a.lane(lane), b.lane(lane), kDouble));
  }
  if (lanes == 1 && whole(a) && whole(b)) {
    sum.whole_magnitudes = map.apply(magnitudes(a.reference()), magnitudes(b.reference()), kDouble);
  }
  sum.drift = [&](double unit) {
    return map.apply(a.reference(), b.reference(), {DType::f64, unit, context.samples_drift});
  };
  sum.drift_is_sampled = context.samples_drift;
  if (a.dtype == DType::f32 && context.leeway.precision != Precision::declared) {
    const bool tf32 = context.leeway.precision == Precision::tf32;
    // TF32 has the digits of float16, and some hardware truncates to them.
    sum.operand_unit =
        tf32 ? 2 * float_format(DType::f16).unit_roundoff() : context.format(a.dtype).unit;
    sum.truncates_operands = tf32;
  }
  const bool narrow_operands = size_of(a.dtype) == 2 || sum.operand_unit != 0;
  sum.on_tensor_cores = context.leeway.platform != Platform::cpu && a.dtype != DType::f64 &&
                        (narrow_operands || context.leeway.allows(kTensorCores));
  // Nothing else holds the totals, so the result can take their place.
  context.donated = total.bytes();
  return round_sum(context, sum);
}

}  // namespace ulpine
