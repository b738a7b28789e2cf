#include "reference/ops/sums/matmul.h"

#include <algorithm>
#include <cmath>

#include "reference/engine/movement.h"
#include "reference/engine/products.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

Shape batch_axes(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// Which of an operand's matrices each matrix of the result uses.
int64_t matrix_index(int64_t batch, const Shape& batches, const Shape& strides) {
  int64_t index = 0;
  for (size_t axis = batches.size(); axis-- > 0; batch /= batches[axis]) {
    index += batch % batches[axis] * strides[axis];
  }
  return index;
}

template <typename T>
Tensor multiply_matrices(const Tensor& a, const Tensor& b, bool b_transposed, Arithmetic how) {
  Shape batches = broadcast_shapes(batch_axes(a.shape()), batch_axes(b.shape()));
  const Shape a_strides = broadcast_strides(batch_axes(a.shape()), batches);
  const Shape b_strides = broadcast_strides(batch_axes(b.shape()), batches);
  int64_t m = a.shape()[a.rank() - 2];
  const int64_t k = a.shape().back();
  const int64_t n = b.shape()[b.rank() - (b_transposed ? 2 : 1)];
  Shape shape = batches;
  shape.insert(shape.end(), {m, n});
  Tensor result(how.dtype, shape);
  // With one matrix on the right, all those on the left are one tall matrix.
  if (element_count(batch_axes(b.shape())) == 1) {
    m *= element_count(batches);
    batches.clear();
  }

  TiledProduct<T> product{element_count(batches), m, n, k};
  product.left = [&](const Tile& tile, int64_t first, int64_t depth, T* scratch) {
    const int64_t matrix = matrix_index(tile.batch, batches, a_strides);
    return matrix_panel(a, (matrix * m + tile.row) * k + first, k, tile.rows, depth, scratch);
  };
  product.right = [&](const Tile& tile, int64_t first, int64_t depth, T* scratch) {
    const int64_t start = matrix_index(tile.batch, batches, b_strides) * k * n;
    if (!b_transposed) {
      return matrix_panel(b, start + first * n + tile.column, n, depth, tile.columns, scratch);
    }
    Panel<T> panel =
        matrix_panel(b, start + tile.column * k + first, k, tile.columns, depth, scratch);
    panel.transposed = true;
    return panel;
  };
  product.target = [&](const Tile& tile) {
    return Target<T>{result.data<T>() + (tile.batch * m + tile.row) * n + tile.column, n};
  };
  product.run(how);
  return result;
}

Value product(Context& context, const Value& a, const Value& b, bool b_transposed,
              const Value& addend) {
  const int64_t terms = a.shape().back();
  if (terms != b.shape()[b.rank() - (b_transposed ? 1 : 2)]) {
    refuse("shapes {} and {} cannot be multiplied", describe(a.shape()), describe(b.shape()));
  }
  // A leading axis that b lacks, along which shadows can be joined.
  Shape padded = a.shape();
  padded.insert(padded.begin(), std::max<int64_t>(b.rank() - a.rank(), 0) + 1, 1);
  const Bilinear map{terms, [=](const Tensor& left, const Tensor& right, Arithmetic how) {
                       return how.dtype == DType::f64
                                  ? multiply_matrices<double>(left, right, b_transposed, how)
                                  : multiply_matrices<float>(left, right, b_transposed, how);
                     }};
  const Value result = sum_of_products(context, map, reshape(a, padded), b, addend);
  return reshape(result, {result.shape().begin() + 1, result.shape().end()});
}

// Gemm's factors are floats even when its matrices hold integers.
Value times_factor(Context& context, const Value& x, double factor) {
  if (factor == 1) return x;
  if (is_float(x.dtype)) return multiply(context, x, rounded_constant(context, x.dtype, factor));
  if (factor != std::trunc(factor) || std::abs(factor) > 0x1p62) return with_doubt(x, kUnspecified);
  return multiply(context, x, constant(DType::i64, factor));
}

// `a` is transposed already, and has rank 2 or more.
Value scaled_product_and_addend(Call& call, const Value& a) {
  Context& context = call.context;
  const bool b_transposed = call.flag("transB");
  const double alpha = call.float_attribute("alpha", 1);
  const double beta = call.float_attribute("beta", 1);
  Value addend;
  if (call.has(2)) {
    Shape result = a.shape();
    result.back() = call[1].shape()[b_transposed ? 0 : 1];
    broadcast_strides(call[2].shape(), result);
    // BLAS does not read C when beta is 0, whatever it holds.
    if (beta != 0) addend = times_factor(context, call[2], beta);
  }
  if (alpha == 1) return product(context, a, call[1], b_transposed, addend);
  const Value scaled = times_factor(context, product(context, a, call[1], b_transposed, {}), alpha);
  return addend.lanes.empty() ? scaled : add(context, scaled, addend);
}

// From opset 29 on, A has any rank but 0.
Value gemm(Call& call) {
  const Value& a = call[0];
  if ((call.opset < 29 ? a.rank() != 2 : a.rank() == 0) || call[1].rank() != 2)
    refuse("A and B must be matrices");
  if (a.rank() == 1) {
    const Value row = scaled_product_and_addend(call, reshape(a, {1, a.size()}));
    return reshape(row, {row.size()});
  }
  Shape order = axis_range(0, a.rank());
  std::swap(order.back(), order.end()[-2]);
  return scaled_product_and_addend(call, call.flag("transA") ? transpose(a, order) : a);
}

}  // namespace

Value matmul(Context& context, const Value& a, const Value& b) {
  if (a.rank() == 0 || b.rank() == 0) refuse("a matrix product takes no scalars");
  const Value result = product(context, a.rank() == 1 ? reshape(a, {1, a.size()}) : a,
                               b.rank() == 1 ? reshape(b, {b.size(), 1}) : b, false, {});
  Shape shape = batch_axes(result.shape());
  if (a.rank() != 1) shape.push_back(result.shape()[result.rank() - 2]);
  if (b.rank() != 1) shape.push_back(result.shape().back());
  return reshape(result, shape);
}

Value matmul_transposed(Context& context, const Value& a, const Value& b) {
  return product(context, a, b, true, {});
}

void add_matmul_kernels(KernelTable& table) {
  table.add("MatMul", [](Call& call) { return matmul(call.context, call[0], call[1]); });
  table.add("Gemm", gemm);
}

}  // namespace ulpine
