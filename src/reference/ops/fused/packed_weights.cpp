// Weights of a few bits, with a scale for each block. No matrix of them is ever widened whole.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/families.h"
#include "reference/ops/fused/fused.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/matmul.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

int64_t blocks_in(int64_t size, int64_t block) { return (size + block - 1) / block; }

int64_t size_attribute(const Call& call, std::string_view name) {
  const auto size = call.required<int64_t>(name);
  if (size < 1 || size > INT32_MAX) refuse("{} is {}", name, size);
  return size;
}

// Older exporters flatten these operands.
Value as_matrix(const Call& call, size_t index, int64_t rows, int64_t columns) {
  if (call[index].size() != rows * columns) {
    refuse("its input \"{}\" has the shape {}, but needs {} rows of {}", call.node.inputs[index],
           describe(call[index].shape()), rows, columns);
  }
  return reshape(call[index], {rows, columns});
}

// Writes one row of the weights, as one lane of their operands has it.
using RowWriter = std::function<void(size_t lane, int64_t row, std::span<double> to)>;

// a times the transpose of a matrix that is made from `sources`.
Value product_by_rows(Context& context, const Value& a, const Shape& matrix, const Values& sources,
                      const RowWriter& write) {
  // Each part reads all of `a` again, so it should not be much smaller.
  constexpr int64_t kPartElements = 1 << 20, kFewestRows = 256;
  const int64_t rows = matrix[0], columns = matrix[1];
  if (a.rank() == 0 || a.shape().back() != columns)
    refuse("the shape {} cannot be multiplied by {} rows", describe(a.shape()), columns);
  size_t lanes = 1;
  uint8_t doubts = 0;
  for (const Value& source : sources) {
    lanes = std::max(lanes, source.lanes.size());
    for (int64_t i = 0; source.doubts && i < source.size(); ++i)
      doubts |= source.doubts.data<uint8_t>()[i];
  }
  const Value left = reshape(a, {extent(a.shape(), 0, a.rank() - 1), columns});
  const int64_t most = std::max(kPartElements / std::max<int64_t>(columns, 1), kFewestRows);
  Values parts;
  for (int64_t first = 0; first < rows; first += most) {
    const int64_t count = std::min(most, rows - first);
    Value weights(a.dtype, {});
    for (size_t lane = 0; lane < lanes; ++lane) {
      auto* to = weights.lanes.emplace_back(DType::f64, Shape{count, columns}).data<double>();
      parallel_for(count, kFewestRows / 4, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
          write(lane, first + row, {to + row * columns, static_cast<size_t>(columns)});
      });
    }
    parts.push_back(matmul_transposed(context, left, weights));
  }
  const Value y = reshape(concat(parts, 1), replace_axis(a.shape(), a.rank() - 1, {rows}));
  return with_doubt(y, static_cast<Doubt>(doubts));
}

// Each block of a row may be rounded to 127 steps either side of zero.
Value as_if_in_int8(Context& context, const Value& a, int64_t block) {
  if (context.shadows == 0 || a.size() == 0 || a.rank() == 0) return a;
  const int64_t columns = a.shape().back();
  const double per_step = 1 / (2 * std::numbers::sqrt3 * context.format(a.dtype).unit);
  const Tensor sigma(DType::f64, a.shape());
  const std::span all(sigma.data<double>(), a.size());
  a.reference().read(0, all);
  for (int64_t row = 0; row < a.size(); row += columns) {
    for (int64_t first = 0; first < columns; first += block) {
      const std::span part = all.subspan(row + first, std::min(block, columns - first));
      double top = 0;
      for (const double x : part) top = std::isfinite(x) ? std::max(top, std::abs(x)) : top;
      for (double& x : part) x = x == 0 ? 0 : top / 127 * per_step;
    }
  }
  return add_noise(context, a, Value(sigma));
}

Value n_bit_product(Call& call) {
  Context& context = call.context;
  lack_unless(call, {{"weight_prepacked", 0}});
  if (call.has(4)) lack("g_idx");
  if (call[1].size() == 0) lack("empty weights");
  const int64_t rows = size_attribute(call, "N");
  PackedMatrix weights{.columns = size_attribute(call, "K"),
                       .bits = call.int_attribute("bits", 4),
                       .block = size_attribute(call, "block_size")};
  if (weights.bits != 2 && weights.bits != 4 && weights.bits != 8) lack("this number of bits");
  const int64_t blocks = blocks_in(weights.columns, weights.block);
  weights.codes = as_matrix(call, 1, rows, blocks * weights.block * weights.bits / 8);
  weights.scales = as_matrix(call, 2, rows, blocks);
  if (call.has(3)) {
    weights.zeros =
        is_float(call[3].dtype)
            ? as_matrix(call, 3, rows, blocks)
            : unpack_codes(call, as_matrix(call, 3, rows, blocks_in(blocks * weights.bits, 8)),
                           weights.bits, blocks);
  }
  // The least accuracy in which a kernel may hold the activations.
  enum Level : int64_t { kFloat16 = 2, kBfloat16, kInt8 };
  const int64_t level = call.int_attribute("accuracy_level", 0);
  Value a = call[0];
  weights.takes_int8 = level == kInt8;
  if (level == kBfloat16) a = cast(context, a, DType::bf16);
  if (level == kFloat16 && a.dtype == DType::f32) a = cast(context, a, DType::f16);
  return plus_operand(call, cast(context, packed_product(context, a, weights), call[0].dtype), 5);
}

// The two codes of bitsandbytes: floats with two bits of exponent, and quantiles of the normal
// distribution (QLoRA, appendix E).
constexpr std::array<float, 16> kFp4 = {
    0, 1.F / 192,  8.F / 12,  1,  4.F / 12,  6.F / 12,  2.F / 12,  3.F / 12,
    0, -1.F / 192, -8.F / 12, -1, -4.F / 12, -6.F / 12, -2.F / 12, -3.F / 12};
constexpr std::array<float, 16> kNf4 = {-1,
                                        -0.6961928009986877F,
                                        -0.5250730514526367F,
                                        -0.39491748809814453F,
                                        -0.28444138169288635F,
                                        -0.18477343022823334F,
                                        -0.09105003625154495F,
                                        0,
                                        0.07958029955625534F,
                                        0.16093020141124725F,
                                        0.24611230194568634F,
                                        0.33791524171829224F,
                                        0.44070982933044434F,
                                        0.5626170039176941F,
                                        0.7229568362236023F,
                                        1};

// Blocks run on from row to row, and the first code of a byte is the high one.
Value bitsandbytes_product(Call& call) {
  const int64_t n = size_attribute(call, "N"), k = size_attribute(call, "K");
  const int64_t block = size_attribute(call, "block_size");
  const auto kind = call.required<int64_t>("quant_type");
  if (kind != 0 && kind != 1) refuse("quant_type is {}, not 0 or 1", kind);
  const auto& levels = kind == 0 ? kFp4 : kNf4;
  if (call[1].dtype != DType::u8) refuse("its weights must be uint8");
  const Value codes = as_matrix(call, 1, 1, blocks_in(n * k, 2));
  Value scales = as_matrix(call, 2, 1, blocks_in(n * k, block));
  for (Tensor& lane : scales.lanes) lane = convert(lane, DType::f64);
  const bool forwards = call.flag("transB", true);
  const auto write = [&](size_t lane, int64_t row, std::span<double> to) {
    const auto* bytes = codes.lane(lane).data<uint8_t>();
    const auto* scale = scales.lane(lane).data<double>();
    for (int64_t i = 0; i < std::ssize(to); ++i) {
      const int64_t at = forwards ? row * k + i : i * k + row;
      to[i] = levels[bytes[at / 2] >> (at % 2 == 0 ? 4 : 0) & 15] * scale[at / block];
    }
  };
  return product_by_rows(call.context, call[0], forwards ? Shape{n, k} : Shape{k, n},
                         {codes, scales}, write);
}

// `codes`, `scales` and `zeros` are as GatherBlockQuantized takes them, or like parts of those.
Value dequantize_blocks(Call& call, Value codes, const Value& scales, Value zeros, int64_t axis) {
  Context& context = call.context;
  const int64_t block = call.int_attribute("block_size", 128);
  if (block < 1 || block > INT32_MAX) refuse("block_size is {}", block);
  const int64_t bits = call.int_attribute("bits", 4);
  const bool in_bytes = codes.dtype == DType::u8;
  if (in_bytes && bits != 2 && bits != 4 && bits != 8) refuse("bits is {}, not 2, 4 or 8", bits);
  if (in_bytes) codes = unpack_codes(call, codes, bits, codes.shape().back() * 8 / bits);
  const int64_t length = codes.shape()[axis];
  const Shape shape = replace_axis(codes.shape(), axis, {blocks_in(length, block)});
  if (in_bytes && !zeros.lanes.empty()) zeros = unpack_codes(call, zeros, bits, shape.back());
  const Tensor places = index_table({length}, [&](int64_t i) { return i / block; });
  const auto spread = [&](const Value& x) {
    if (x.shape() != shape) {
      refuse("a scale or zero point of shape {} does not fit blocks of shape {}",
             describe(x.shape()), describe(shape));
    }
    return cast(context, pick(x, axis, places), scales.dtype);
  };
  const Value zero =
      zeros.lanes.empty() ? constant(scales.dtype, in_bytes ? 1 << (bits - 1) : 0) : spread(zeros);
  const Value steps = subtract(context, cast(context, codes, scales.dtype), zero);
  return multiply(context, steps, spread(scales));
}

Value gather_blocks(Call& call) {
  const Value& data = call[0];
  if (is_float(data.dtype)) lack("tables of small floats");
  const int64_t axis = resolve_axis(call.int_attribute("gather_axis", 0), data.rank());
  const int64_t blocked = resolve_axis(call.int_attribute("quantize_axis", 1), data.rank());
  const NodeAttributes along{{"axis", axis}};
  if (axis == blocked || (data.dtype == DType::u8 && axis == data.rank() - 1)) {
    const Value all = dequantize_blocks(call, data, call[2], optional_operand(call, 3), blocked);
    return run_as(call, "Gather", {all, call[1]}, along);
  }
  const auto wanted = [&](size_t index) {
    if (!call.has(index)) return Value();
    const Shape shape = replace_axis(Shape(data.rank(), -1), axis, {data.shape()[axis]});
    return run_as(call, "Gather",
                  {shaped_operand(call, index, shape), reshape(call[1], {call[1].size()})}, along);
  };
  const Value y = dequantize_blocks(call, wanted(0), wanted(2), wanted(3), blocked);
  return reshape(y, replace_axis(y.shape(), axis, call[1].shape()));
}

}  // namespace

Value unpack_codes(Call& call, const Value& bytes, int64_t bits, int64_t count) {
  return run_as(call, "Unpack", {bytes, integer_scalar(count)}, {{"bits", bits}});
}

Value packed_product(Context& context, const Value& a, const PackedMatrix& weights) {
  const auto& [codes, scales, zeros, columns, bits, block, takes_int8] = weights;
  const int64_t rows = codes.shape()[0], row_bytes = codes.shape()[1];
  const Shape each_block{rows, blocks_in(columns, block)};
  if (codes.dtype != DType::u8 || rows == 0 || row_bytes * 8 < columns * bits ||
      scales.shape() != each_block || (!zeros.lanes.empty() && zeros.shape() != each_block)) {
    refuse("weights {} and scales {} do not make rows of {} in blocks of {}",
           describe(codes.reference()), describe(scales.shape()), columns, block);
  }
  const auto write = [&](size_t lane, int64_t row, std::span<double> to) {
    std::vector<double> scale(each_block[1]);
    std::vector<double> zero(each_block[1], 1 << (bits - 1));
    scales.lane(lane).read(row * each_block[1], scale);
    if (!zeros.lanes.empty()) zeros.lane(lane).read(row * each_block[1], zero);
    const uint8_t* bytes = codes.lane(lane).data<uint8_t>() + row * row_bytes;
    const int mask = (1 << bits) - 1;
    for (int64_t part = 0, i = 0; part < each_block[1]; ++part) {
      const double offset = zero[part], step = scale[part];
      for (const int64_t last = std::min(i + block, columns); i < last; ++i)
        to[i] = ((bytes[i * bits >> 3] >> (i * bits & 7) & mask) - offset) * step;
    }
  };
  return product_by_rows(context, takes_int8 ? as_if_in_int8(context, a, block) : a,
                         {rows, columns}, {codes, scales, zeros}, write);
}

void add_packed_weight_kernels(KernelTable& table) {
  table.add(microsoft("MatMulNBits"), n_bit_product);
  table.add(microsoft("MatMulBnb4"), bitsandbytes_product);
  table.add(microsoft("GatherBlockQuantized"), gather_blocks);
}

}  // namespace ulpine
