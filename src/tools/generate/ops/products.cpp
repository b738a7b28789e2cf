#include "tools/generate/ops/quantized.h"
#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

constexpr Bounds kScales{0.015625, 0.25};

Bounds factor_bounds(Step& s) { return is_float(s.x.dtype) ? around_zero(2) : kUnbounded; }

struct Product {
  Shape other;
  Shape result;
  int64_t terms = 0;
};

Product draw_product(Step& s, bool subject_first, bool plain) {
  const Shape& x = s.x.shape;
  const int64_t rank = s.x.rank();
  const int64_t terms = subject_first || rank == 1 ? x.back() : x[rank - 2];
  Shape batch(x.begin(), x.end() - std::min<int64_t>(rank, 2));
  Product product{.other = {terms}, .result = batch, .terms = at_most(terms)};
  Shape free;
  if (rank > 1) free.push_back(subject_first ? x[rank - 2] : x.back());
  if (plain || s.chance(0.88)) {
    if (!plain && batch.size() < 2 && s.chance(0.15)) batch.insert(batch.begin(), s.between(1, 3));
    product.other = plain || s.chance(0.4) ? Shape{} : s.narrowed(batch);
    product.result = *broadcast(product.result, product.other);
    const int64_t size = s.size();
    product.other.push_back(subject_first ? terms : size);
    product.other.push_back(subject_first ? size : terms);
    free.insert(subject_first ? free.end() : free.begin(), size);
  }
  product.result.insert(product.result.end(), free.begin(), free.end());
  return product;
}

bool matmul(Step& s) {
  const bool subject_first = s.chance(0.75);
  const Product product = draw_product(s, subject_first, false);
  const Sketch& other = s.operand(s.x.dtype, product.other, factor_bounds(s));
  if (!subject_first) s.swap_operands();
  return s.gives(product.result, summed(s.x.bounds * other.bounds, product.terms));
}

bool gemm(Step& s) {
  const bool flip = s.flag("transA", 0.3);
  const int64_t terms = s.x.shape[flip ? 0 : 1];
  const Shape shape{s.x.shape[flip ? 1 : 0], s.size()};
  const Shape other = s.flag("transB", 0.4) ? Shape{shape[1], terms} : Shape{terms, shape[1]};
  double most = s.operand(s.x.dtype, other, factor_bounds(s)).bounds.magnitude() *
                s.x.bounds.magnitude() * at_most(terms);
  if (s.chance(0.7)) most += s.operand(s.x.dtype, s.narrowed(shape)).bounds.magnitude();
  for (const char* name : {"alpha", "beta"}) {
    if (is_float(s.x.dtype) && s.chance(0.4)) s.set_real(name, s.one_of({0.0, 0.5, 2.0, -1.0}));
  }
  return s.gives(shape, around_zero(2 * most));
}

bool einsum(Step& s) {
  Shape sizes = s.x.shape;  // by letter
  const int64_t hidden = s.chance(0.25) ? s.between(0, s.x.rank() - 1) : 0;
  const std::string dots = hidden > 0 ? "..." : "";
  const Shape leading(sizes.begin(), sizes.begin() + hidden);
  sizes.erase(sizes.begin(), sizes.begin() + hidden);
  const auto letter = [](int64_t place) { return static_cast<char>('i' + place); };
  std::string equation = dots;
  for (int64_t i = 0; i < std::ssize(sizes); ++i) equation += letter(i);
  if (sizes.size() > 1 && sizes.back() == sizes.front() && s.chance(0.4)) {
    equation.back() = letter(0);
    sizes.pop_back();
  }
  // Writes some of the letters, in any order, and gives their shape.
  const auto term = [&](double share) {
    Shape shape = leading;
    equation += dots;
    for (const int64_t place : s.permutation(std::ssize(sizes))) {
      if (!s.chance(share)) continue;
      equation += letter(place);
      shape.push_back(sizes[place]);
    }
    return shape;
  };
  Bounds bounds = s.x.bounds;
  for (int others = s.one_of({0, 1, 1, 1, 2}); others > 0; --others) {
    equation += ',';
    Shape shape = term(0.6);
    if (shape.size() == leading.size() || s.chance(0.5)) {
      equation += letter(std::ssize(sizes));
      sizes.push_back(s.between(1, 4));
      shape.push_back(sizes.back());
    }
    bounds = bounds * s.operand(s.x.dtype, shape, factor_bounds(s)).bounds;
  }
  equation += "->";
  const Shape shape = term(0.65);
  s.set("equation", equation);
  const int64_t all = most_elements(leading) * most_elements(sizes);
  return s.gives(shape, summed(bounds, all / std::max<int64_t>(most_elements(shape), 1)));
}

bool determinant(Step& s) {
  const int64_t size = s.x.shape.back();
  if (size < 1 || size > 4 || s.x.shape[s.x.rank() - 2] != size) return false;
  double most = 1;
  for (int64_t i = 1; i <= size; ++i) most *= i * s.x.bounds.magnitude();
  return s.gives(Shape(s.x.shape.begin(), s.x.shape.end() - 2), around_zero(most));
}

bool integer_matmul(Step& s) {
  const Product product = draw_product(s, true, s.chance(0.6));
  const int64_t columns = product.other.size() == 2 ? product.other.back() : 1;
  const auto dtype = add_quantized_operands(s, product.other, columns);
  return dtype && s.gives(*dtype, product.result,
                          overlap(limits_of(*dtype), summed(around_zero(65025), product.terms)));
}

// One for the tensor, for each place along an axis, or for each block.
Shape scale_shape(Step& s) {
  if (s.x.rank() == 0 || s.chance(0.6)) return {};
  const int64_t axis = s.axis();
  const int64_t size = s.x.shape[axis];
  if (size < 2) return {};
  s.set("axis", s.spelled(axis, s.x.rank()));
  if (s.opset < 21 || s.x.rank() < 2 || s.chance(0.6)) return {size};
  const int64_t block = s.between(2, size);
  s.set("block_size", block);
  Shape shape = s.x.shape;
  shape[axis] = (size + block - 1) / block;
  return shape;
}

bool quantize(Step& s) {
  const TypeSet types =
      s.builder.dtypes() & (kBytes | kNibbles | kFloat8 | (s.opset >= 21 ? kShorts : 0));
  if (types == 0) return false;
  const DType dtype = s.dtype(types);
  const Shape shape = scale_shape(s);
  // Saturated float8 values are beyond what later nodes may be given.
  if (is_float(dtype) && !s.x.confine(around_zero(3))) return false;
  s.parameter(s.x.dtype, shape, kScales);
  if (s.chance(0.8) || (dtype != DType::u8 && s.opset < 21)) {
    s.parameter(dtype, shape, is_float(dtype) ? Bounds{} : around_zero(s.one_of({5, 255})));
  } else if (dtype != DType::u8) {
    s.set("output_dtype", static_cast<int64_t>(dtype));
  }
  return s.gives(dtype, s.x.shape, limits_of(dtype));
}

bool dequantize(Step& s) {
  const TypeSet types = s.builder.dtypes() & (s.opset >= 19 ? kSingle : kF32);
  if (types == 0) return false;
  const DType dtype = s.dtype(types);
  const Shape shape = scale_shape(s);
  s.parameter(dtype, shape, kScales);
  Bounds bounds = s.x.bounds;
  if (s.chance(0.75)) {
    const bool centred = is_float(s.x.dtype) || s.x.dtype == DType::i32;
    bounds = bounds + -s.parameter(s.x.dtype, shape, around_zero(centred ? 0 : 130)).bounds;
  }
  return s.gives(dtype, s.x.shape, bounds * kScales);
}

bool quantize_dynamically(Step& s) {
  return has(s.builder.dtypes(), DType::u8) && s.gives(DType::u8, s.x.shape, {0, 255}) &&
         s.gives({}, {0, s.x.bounds.magnitude() / 127}) && s.gives(DType::u8, {}, {0, 255});
}

constexpr TypeSet kQuantized = kBytes | kShorts | kI32 | kNibbles | kFloat8;

constexpr Operator kProductOperators[] = {
    {"MatMul", {matmul, 1}, kWide & ~kBf16, kWide, 13, 8},
    {"Gemm", {gemm, 2, 2}, kReal, kWide, 13, 8},
    {"Einsum", {einsum, 1, 4}, kUsual, kNumbers, 13, 3},
    {"Det", {determinant, 2, 4, false}, kSingle, kFloats, 13, 2},
    {"MatMulInteger", {integer_matmul, 2, 4, false}, kBytes, kBytes, 13, 4},
    {"QLinearMatMul", {integer_matmul, 2, 4, false}, kBytes, kBytes, 13, 4},
    {"QuantizeLinear", {quantize}, kSingle, kSingle, 13, 3, nullptr, around_zero(100)},
    {"DequantizeLinear", {dequantize}, kQuantized, kQuantized, 13, 10},
    {"DynamicQuantizeLinear", {quantize_dynamically, 1, 4, false}, kF32, kF32, 13, 1},
};

}  // namespace

std::optional<DType> add_quantized_operands(Step& s, const Shape& weights, int64_t channels) {
  const bool scaled = s.op.name.starts_with("QLinear");
  if (!has(s.builder.dtypes(), scaled ? DType::f32 : DType::i32)) return {};
  const bool mixed = s.x.dtype == DType::u8 && has(s.builder.dtypes(), DType::i8) && s.chance(0.5);
  const DType dtype = mixed ? DType::i8 : s.x.dtype;
  const Shape each = channels > 1 && s.chance(0.3) ? Shape{channels} : Shape{};
  const Bounds values = around_zero(s.one_of({7, 60, 60, 255}));
  if (!scaled) {
    s.parameter(dtype, weights, values);
    if (s.chance(0.8)) s.parameter(s.x.dtype, {}, values);
    if (s.node.inputs.size() == 3 && s.chance(0.8)) {
      s.parameter(dtype, s.op.name == "ConvInteger" ? Shape{} : each, values);
    }
    return DType::i32;
  }
  s.parameter(DType::f32, {}, kScales);
  s.parameter(s.x.dtype, {}, values);
  s.parameter(dtype, weights, values);
  s.parameter(DType::f32, each, kScales);
  s.parameter(dtype, each, each.empty() ? values : Bounds{});
  s.parameter(DType::f32, {}, kPositive);
  s.parameter(s.x.dtype, {}, around_zero(127));
  return s.x.dtype;
}

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace ulpine::generation
