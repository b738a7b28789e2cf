#include <cmath>
#include <limits>

#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

// For a function that is monotone on each side of 0. Rounding hides the last bit, in which maths
// libraries differ.
template <double (*Function)(double)>
Bounds through(Bounds x) {
  const auto at = [](double point) {
    const double value = static_cast<float>(Function(point));
    return Bounds{value, value};
  };
  return hull(hull(at(x.low), at(x.high)), at(std::clamp(0.0, x.low, x.high)));
}

double negated(double x) { return -x; }
double rectified(double x) { return std::max(x, 0.0); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
Bounds same(Bounds x) { return x; }
Bounds unit(Bounds) { return kUnit; }
Bounds signed_unit(Bounds) { return around_zero(1); }
Bounds sign(Bounds x) { return {x.low < 0 ? -1.0 : 0.0, 1}; }
Bounds rounded(Bounds x) { return {std::floor(x.low), std::ceil(x.high)}; }
Bounds softened(Bounds x) { return {0, std::max(x.high, 0.0) + 1}; }
Bounds leaky(Bounds x) { return around_zero(4 * x.magnitude()); }
Bounds inverse(Bounds x) { return {1 / x.high, 1 / x.low}; }

bool unary(Step& s) { return s.gives(s.x.shape, s.op.image(s.x.bounds)); }

bool with_alpha(Step& s) {
  if (s.chance(0.7)) s.set_real("alpha", s.one_of({0.1, 0.25, 0.5, 1.0, 2.0}));
  if (s.op.name == "LeakyRelu" && s.chance(0.2)) s.set_real("alpha", s.one_of({0.0, -0.5}));
  if (s.op.name == "Selu" && s.chance(0.5)) s.set_real("gamma", s.one_of({0.5, 1.0, 2.0}));
  if (s.op.name == "HardSigmoid" && s.chance(0.5)) s.set_real("beta", s.one_of({0.0, 0.25, 0.6}));
  return unary(s);
}

bool gelu(Step& s) {
  if (s.chance(0.5)) s.set("approximate", "tanh");
  return unary(s);
}

bool shrink(Step& s) {
  if (s.chance(0.7)) s.set_real("lambd", s.one_of({0.0, 1.0, 1.5, 2.0}));
  if (s.chance(0.7)) s.set_real("bias", 1);
  return s.gives(s.x.shape, hull(s.x.bounds, {info(s.x.dtype).is_signed ? -1.0 : 0.0, 1}));
}

bool dropout(Step& s) {
  if (s.x.dtype != DType::bf16 && s.chance(0.5)) s.scalar(s.x.dtype, s.one_of({0.0, 0.25, 0.5}));
  if (s.node.inputs.size() == 2 && s.chance(0.4)) s.scalar(DType::boolean, 0);
  return s.moves_to(s.x.shape) && (s.chance(0.8) || s.gives(DType::boolean, s.x.shape, kUnit));
}

bool bitwise_not(Step& s) {
  const double all_ones = info(s.x.dtype).is_signed ? -1 : limits_of(s.x.dtype).high;
  if (s.x.dtype != DType::u64) return s.gives(s.x.shape, -s.x.bounds + Bounds{all_ones, all_ones});
  // The result is beyond what bounds describe, so it is only an output.
  if (!s.gives(s.x.shape, {})) return false;
  s.result->offered = false;
  return true;
}

bool classify(Step& s) {
  if (s.op.name == "IsInf" && s.chance(0.5)) {
    s.set(s.one_of({"detect_negative", "detect_positive"}), int64_t{0});
  }
  if (is_fixed(s.x.shape) && s.chance(0.7)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    std::vector<double> values(most_elements(s.x.shape));
    for (double& value : values) value = s.one_of({0.0, -1.5, kInfinity, -kInfinity, std::nan("")});
    s.node.inputs.clear();
    s.literal(Tensor::from_doubles(s.x.dtype, s.x.shape, values));
  }
  return s.gives(DType::boolean, s.x.shape, kUnit);
}

bool clip(Step& s) {
  const double step = is_float(s.x.dtype) ? 0.5 : 1;
  const double low = step * s.between(info(s.x.dtype).is_signed ? -4 : 0, 2);
  const double high = low + step * s.between(0, 12);
  Bounds bounds = s.x.bounds;
  if (s.chance(0.8)) {
    s.scalar(s.x.dtype, low);
    bounds = {std::max(bounds.low, low), std::max(bounds.high, low)};
  }
  if (s.chance(0.8)) {
    if (s.node.inputs.size() == 1) s.omit();
    s.scalar(s.x.dtype, high);
    bounds = {std::min(bounds.low, high), std::min(bounds.high, high)};
  }
  return s.gives(s.x.shape, bounds);
}

bool gives_with(Step& s, const Sketch& other, Bounds bounds) {
  return s.gives(*broadcast(s.x.shape, other.shape), bounds);
}

// Two computed values are often equal, and then only rounding noise is left of their difference.
bool may_cancel(Step& s, const Sketch& other) {
  return is_float(s.x.dtype) && !s.x.is_source() && !other.is_source() &&
         (&other == &s.x || s.chance(0.7));
}

bool is_safe_divisor(Bounds bounds) { return bounds.low >= 0.0625 || bounds.high <= -0.0625; }

Bounds divisor_bounds(Step& s) {
  const Bounds positive = is_float(s.x.dtype) ? kPositive : Bounds{1, s.one_of({3., 7., 1e10})};
  return info(s.x.dtype).is_signed && s.chance(0.3) ? -positive : positive;
}

bool divide(Step& s) {
  const bool swapped = is_safe_divisor(s.x.bounds) && s.chance(0.5);
  const Sketch& other = s.partner(s.x.dtype, s.x.shape, swapped ? kUnbounded : divisor_bounds(s));
  if (swapped) s.swap_operands();
  const Bounds quotient =
      swapped ? other.bounds * inverse(s.x.bounds) : s.x.bounds * inverse(other.bounds);
  return gives_with(s, other, is_float(s.x.dtype) ? quotient : rounded(quotient));
}

bool arithmetic(Step& s) {
  if (s.op.name == "Div") return divide(s);
  const Sketch& other = s.partner(s.x.dtype, s.x.shape);
  const bool swapped = s.chance(0.35);
  if (swapped) s.swap_operands();
  if (s.op.name == "Mul") return gives_with(s, other, s.x.bounds * other.bounds);
  if (s.op.name == "Add") return gives_with(s, other, s.x.bounds + other.bounds);
  const Bounds difference = s.x.bounds + -other.bounds;
  return !may_cancel(s, other) && gives_with(s, other, swapped ? -difference : difference);
}

bool modulo(Step& s) {
  if (is_float(s.x.dtype) && !s.x.confine(around_zero(16))) return false;
  s.flag("fmod", is_float(s.x.dtype) ? 1 : 0.4);
  const Sketch& other = s.partner(s.x.dtype, s.x.shape, divisor_bounds(s));
  return gives_with(s, other, overlap(around_zero(other.bounds.magnitude()), limits_of(s.x.dtype)));
}

bool power(Step& s) {
  const bool real = is_float(s.x.dtype);
  const TypeSet others = (real ? kUsual & ~kF16 : kLongs) & s.builder.dtypes();
  const DType dtype = others != 0 && s.chance(0.2) ? s.dtype(others) : s.x.dtype;
  if (real && s.x.bounds.within({0.0625, 16}) && s.chance(0.7)) {
    const double most = std::max(s.x.bounds.high, 1 / s.x.bounds.low);
    return gives_with(s, s.partner(dtype, s.x.shape, {-2, 2}), {0, most * most});
  }
  const int exponent = s.one_of({0, 1, 2, 2, 2, 3, 3, 4});
  s.scalar(dtype, exponent);
  Bounds bounds{1, 1};
  for (int i = 0; i < exponent; ++i) bounds = bounds * s.x.bounds;
  if (exponent % 2 == 0) bounds.low = std::max(bounds.low, 0.0);
  return s.gives(s.x.shape, bounds);
}

bool prelu(Step& s) {
  const Sketch& slope = s.operand(s.x.dtype, s.narrowed(s.x.shape), around_zero(2));
  return s.gives(s.x.shape, hull(s.x.bounds, s.x.bounds * slope.bounds));
}

bool variadic(Step& s) {
  Shape shape = s.x.shape;
  Bounds bounds = s.x.bounds;
  for (int others = s.one_of({0, 1, 1, 1, 1, 2, 2, 3}); others > 0; --others) {
    const Sketch& other = s.partner(s.x.dtype, shape);
    shape = *broadcast(shape, other.shape);
    bounds = s.op.name == "Sum" ? bounds + other.bounds : hull(bounds, other.bounds);
  }
  if (s.node.inputs.size() > 1 && s.chance(0.3)) s.swap_operands();
  return s.gives(shape, bounds);
}

bool predicate(Step& s) {
  const Sketch& other = s.partner(s.x.dtype, s.x.shape);
  if (may_cancel(s, other)) return false;
  if (s.chance(0.3)) s.swap_operands();
  return s.gives(DType::boolean, *broadcast(s.x.shape, other.shape), kUnit);
}

bool bitwise(Step& s) {
  const Sketch& other = s.partner(s.x.dtype, s.x.shape);
  const double most = 2 * hull(s.x.bounds, other.bounds).magnitude() + 1;
  return gives_with(s, other, overlap(around_zero(most), limits_of(s.x.dtype)));
}

bool shift(Step& s) {
  const bool left = s.chance(0.5);
  s.set("direction", left ? "LEFT" : "RIGHT");
  const Bounds places{0, left ? 3.0 : info(s.x.dtype).bits - 1.0};
  return gives_with(s, s.partner(s.x.dtype, s.x.shape, places),
                    {0, s.x.bounds.high * (left ? 8 : 1)});
}

bool where(Step& s) {
  const TypeSet types = s.op.common & ~kBool & s.builder.dtypes();
  const bool is_condition = s.x.dtype == DType::boolean && types != 0;
  const DType dtype = is_condition ? s.dtype(types) : s.x.dtype;
  const Sketch& second = s.partner(is_condition ? dtype : DType::boolean, s.x.shape);
  if (!is_condition) s.swap_operands();
  const Shape shape = *broadcast(s.x.shape, second.shape);
  const Sketch& third = s.partner(dtype, shape);
  if (s.chance(0.5)) std::swap(s.node.inputs[1], s.node.inputs[2]);
  return s.gives(dtype, *broadcast(shape, third.shape),
                 hull(is_condition ? second.bounds : s.x.bounds, third.bounds));
}

bool cast(Step& s) {
  TypeSet targets = s.builder.dtypes() & s.op.defined;
  // How a fraction is cast to 4 bits is left open.
  if (is_float(s.x.dtype)) targets &= ~kNibbles;
  const DType to = s.dtype(targets);
  if (s.op.name == "Cast") {
    s.set("to", static_cast<int64_t>(to));
  } else {
    s.parameter(to, {s.between(1, 2)}, kUnit);
  }
  if (to == DType::boolean) return s.gives(to, s.x.shape, kUnit);
  if (has(kFloat8, to)) {
    return s.x.confine(around_zero(128)) && s.gives(to, s.x.shape, s.x.bounds * Bounds{0, 1.25});
  }
  return s.x.confine(limits_of(to)) &&
         s.gives(to, s.x.shape, is_float(to) ? s.x.bounds : rounded(s.x.bounds));
}

constexpr Bounds kModerate = around_zero(100);
constexpr Bounds kAboveZero{0.0625, 1e30};
constexpr TypeSet kAllNumbers = kNumbers | kBf16;
constexpr TypeSet kCastable = kAny | kFloat8 | kNibbles;

constexpr Operator kElementwiseOperators[] = {
    {"Abs", {unary}, kNumbers, kAllNumbers, 13, 3, through<fabs>},
    {"Acos", {unary}, kSingle, kFloats, 13, 1, through<acos>, around_zero(0.9375)},
    {"Acosh", {unary}, kSingle, kFloats, 13, 1, through<acosh>, {1.125, 1e4}},
    {"Asin", {unary}, kSingle, kFloats, 13, 1, through<asin>, around_zero(0.9375)},
    {"Asinh", {unary}, kSingle, kFloats, 13, 1, through<asinh>},
    {"Atan", {unary}, kSingle, kFloats, 13, 1, through<atan>},
    {"Atanh", {unary}, kSingle, kFloats, 13, 1, through<atanh>, around_zero(0.9375)},
    {"Ceil", {unary}, kReal, kFloats, 13, 1, rounded, kModerate},
    {"Cos", {unary}, kSingle, kFloats, 13, 1, signed_unit, kModerate},
    {"Cosh", {unary}, kSingle, kFloats, 13, 1, through<cosh>, around_zero(8)},
    {"Erf", {unary}, kSingle, kFloats, 13, 2, through<erf>},
    {"Exp", {unary}, kReal, kFloats, 13, 2, through<exp>, {-16, 8}},
    {"Floor", {unary}, kReal, kFloats, 13, 1, rounded, kModerate},
    {"HardSwish", {unary}, kSingle, kFloats, 14, 1, with_zero},
    {"Identity", {unary}, kAny, kAny, 13, 2, same},
    {"Log", {unary}, kReal, kFloats, 13, 3, through<log>, kAboveZero},
    {"Mish", {unary}, kSingle, kFloats, 18, 1, with_zero, kModerate},
    {"Neg", {unary}, kReal | kSigned, kFloats | kSigned, 13, 2, through<negated>},
    {"Not", {unary}, kBool, kBool, 13, 4, unit},
    {"Reciprocal", {unary}, kReal, kFloats, 13, 3, inverse, kAboveZero},
    {"Relu", {unary}, kReal | kI32 | kI8, kFloats | kSigned, 13, 4, through<rectified>},
    {"Round", {unary}, kReal, kFloats, 13, 1, rounded, kModerate},
    {"Sigmoid", {unary}, kReal, kFloats, 13, 2, through<logistic>},
    {"Sign", {unary}, kNumbers, kAllNumbers, 13, 1, sign},
    {"Sin", {unary}, kReal, kFloats, 13, 1, signed_unit, kModerate},
    {"Sinh", {unary}, kSingle, kFloats, 13, 1, through<sinh>, around_zero(8)},
    {"Softplus", {unary}, kSingle, kFloats, 13, 1, softened},
    {"Softsign", {unary}, kSingle, kFloats, 13, 1, signed_unit},
    {"Sqrt", {unary}, kReal, kFloats, 13, 3, through<sqrt>, kAboveZero},
    {"Tan", {unary}, kSingle, kFloats, 13, 1, through<tan>, around_zero(1.25)},
    {"Tanh", {unary}, kReal, kFloats, 13, 2, through<tanh>},
    {"Celu", {with_alpha}, kF32, kF32, 13, 1, with_zero},
    {"Elu", {with_alpha}, kSingle, kFloats, 13, 1, leaky},
    {"HardSigmoid", {with_alpha}, kSingle, kFloats, 13, 1, unit},
    {"LeakyRelu", {with_alpha}, kSingle, kFloats, 13, 2, leaky},
    {"Selu", {with_alpha}, kSingle, kFloats, 13, 1, leaky},
    {"ThresholdedRelu", {with_alpha}, kSingle, kFloats, 13, 1, with_zero},
    {"Gelu", {gelu}, kSingle, kFloats, 20, 2, with_zero},
    {"Shrink", {shrink}, kNumbers, kNumbers, 13, 1},
    {"Dropout", {dropout}, kReal, kFloats, 13, 1},
    {"BitwiseNot", {bitwise_not}, kIntegers, kIntegers, 18},
    {"IsInf", {classify}, kReal, kFloats, 13, 1},
    {"IsNaN", {classify}, kReal, kFloats, 13, 1},
    {"Clip", {clip}, kNumbers & ~kShorts, kAllNumbers, 13, 4},
    {"Add", {arithmetic}, kNumbers, kAllNumbers, 13, 8},
    {"Div", {arithmetic}, kNumbers, kAllNumbers, 13, 5},
    {"Mul", {arithmetic}, kNumbers, kAllNumbers, 13, 8},
    {"Sub", {arithmetic}, kNumbers, kAllNumbers, 13, 5},
    {"Mod", {modulo}, kNumbers, kAllNumbers},
    {"Pow", {power}, kUsual, kUsual | kBf16, 13, 3},
    {"PRelu", {prelu}, kSingle, kWide},
    {"Max", {variadic}, kNumbers & ~kShorts, kAllNumbers},
    {"Mean", {variadic}, kSingle, kFloats, 13, 1},
    {"Min", {variadic}, kNumbers & ~kShorts, kAllNumbers},
    {"Sum", {variadic}, kReal, kFloats},
    {"And", {predicate}, kBool, kBool, 13, 3},
    {"Equal", {predicate}, kPlain, kAny, 13, 1},
    {"Greater", {predicate}, kNumbers, kAllNumbers, 13, 1},
    {"GreaterOrEqual", {predicate}, kNumbers, kAllNumbers, 13, 1},
    {"Less", {predicate}, kNumbers, kAllNumbers, 13, 1},
    {"LessOrEqual", {predicate}, kNumbers, kAllNumbers, 13, 1},
    {"Or", {predicate}, kBool, kBool, 13, 3},
    {"Xor", {predicate}, kBool, kBool, 13, 3},
    {"BitwiseAnd", {bitwise}, kIntegers, kIntegers, 18},
    {"BitwiseOr", {bitwise}, kIntegers, kIntegers, 18},
    {"BitwiseXor", {bitwise}, kIntegers, kIntegers, 18},
    {"BitShift", {shift}, kU8 | kUnsignedLongs, kIntegers & ~kSigned, 13, 3},
    {"Where", {where}, kUsual | kU8 | kBool, kAny, 13, 5},
    {"Cast", {cast}, kCastable, kCastable, 13, 8},
    {"CastLike", {cast}, kPlain, kAny, 15, 1},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace ulpine::generation
