#include "reference/engine/movement.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "reference/engine/shapes.h"
#include "reference/engine/walk.h"
#include "reference/parallel.h"

namespace ulpine {
namespace {

constexpr int64_t kGrain = 8192;

// Calls function(word) with an unsigned integer as wide as the tensor's elements.
template <typename Function>
void with_word(const Tensor& tensor, Function function) {
  switch (size_of(tensor.dtype())) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

// Moves one of the tensors that accompany the lanes. An operand that lacks it counts as zeros.
Tensor move_beside(std::span<const Value> operands, Tensor Value::* member, DType dtype,
                   const Move& move) {
  if (std::ranges::none_of(operands, [&](const Value& x) { return bool(x.*member); })) return {};
  std::vector<Tensor> parts;
  for (const Value& x : operands) {
    parts.push_back(x.*member ? convert(x.*member, dtype) : Tensor::zeros(dtype, x.shape()));
  }
  return move(parts);
}

// A plain transpose would touch a new cache line for every element.
template <typename Word>
void transpose_in_tiles(const Word* from, Word* to, int64_t rows, int64_t columns) {
  constexpr int64_t kTile = 32;
  parallel_for(rows, kTile, [&](int64_t first, int64_t last) {
    for (int64_t start = 0; start < columns; start += kTile) {
      for (int64_t row = first; row < last; ++row) {
        for (int64_t column = start; column < std::min(columns, start + kTile); ++column) {
          to[row * columns + column] = from[column * rows + row];
        }
      }
    }
  });
}

Tensor join(std::span<const Tensor> parts, const Shape& shape, int64_t axis) {
  Tensor result(parts.front().dtype(), shape);
  if (result.size() == 0) return result;
  const int64_t lines = extent(shape, 0, axis);
  const size_t line_bytes = result.byte_size() / lines;
  size_t start = 0;
  for (const Tensor& part : parts) {
    const size_t bytes = part.byte_size() / lines;
    for (int64_t line = 0; bytes != 0 && line < lines; ++line) {
      std::memcpy(result.bytes() + line * line_bytes + start, part.bytes() + line * bytes, bytes);
    }
    start += bytes;
  }
  return result;
}

}  // namespace

Value rearrange(std::span<const Value> operands, const Move& move) {
  size_t lanes = 1;
  DType stored = operands.front().reference().dtype();
  for (const Value& x : operands) {
    if (x.dtype != operands.front().dtype) {
      refuse("it mixes {} with {}", name_of(operands.front().dtype), name_of(x.dtype));
    }
    lanes = std::max(lanes, x.lanes.size());
    if (x.reference().dtype() != stored) stored = DType::f64;
  }
  Value result(operands.front().dtype, {});
  std::vector<Tensor> parts(operands.size());
  for (size_t lane = 0; lane < lanes; ++lane) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (lane == 0 || operands[i].noisy()) parts[i] = convert(operands[i].lanes[lane], stored);
    }
    result.lanes.push_back(move(parts));
  }
  result.doubts = move_beside(operands, &Value::doubts, DType::u8, move);
  for (Tensor Value::* member : {&Value::own_noise, &Value::least, &Value::most}) {
    result.*member = move_beside(operands, member, DType::f64, move);
  }
  result.addends = move_beside(operands, &Value::addends, DType::f64, move);
  return result;
}

Value rearrange(const Value& operand, const std::function<Tensor(const Tensor&)>& move) {
  return rearrange(std::span(&operand, 1),
                   [&](std::span<const Tensor> parts) { return move(parts.front()); });
}

Tensor strided_copy(const Tensor& from, const Shape& shape, const Shape& strides, int64_t first) {
  if (element_count(shape) == 0) return {from.dtype(), shape};
  const StridedWalk walk(shape, strides);
  const int64_t stride = walk.run_stride();
  if (walk.one_run() && stride == 1) return from.view(first, shape);

  Tensor result(from.dtype(), shape);
  with_word(from, [&]<typename Word>(Word) {
    const Word* source = from.data<Word>() + first;
    Word* target = result.data<Word>();
    if (shape.size() == 2 && strides == Shape{1, shape[0]}) {
      return transpose_in_tiles(source, target, shape[0], shape[1]);
    }
    parallel_for(result.size(), kGrain, [&](int64_t begin, int64_t end) {
      walk.runs(begin, end, [=](int64_t position, int64_t offset, int64_t length) {
        if (stride == 1) {
          std::copy_n(source + offset, length, target + position);
          return;
        }
        for (int64_t i = 0; i < length; ++i) target[position + i] = source[offset + i * stride];
      });
    });
  });
  return result;
}

Tensor broadcast_to(const Tensor& from, const Shape& shape) {
  if (from.shape() == shape) return from;
  return strided_copy(from, shape, broadcast_strides(from.shape(), shape));
}

Value reshape(const Value& x, const Shape& shape) {
  Value result = rearrange(x, [&](const Tensor& lane) { return lane.reshaped(shape); });
  if (x.moment.stage == Moment::Stage::mean) result.moment = x.moment;
  result.candidates = x.candidates;
  return result;
}

Value transpose(const Value& x, std::span<const int64_t> permutation) {
  if (std::ssize(permutation) != x.rank()) {
    refuse("{} is no permutation of {} axes", describe(permutation), x.rank());
  }
  const Shape old_strides = strides_of(x.shape());
  Shape shape;
  Shape strides;
  for (const int64_t axis : resolve_axes(permutation, x.rank())) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(old_strides[axis]);
  }
  return rearrange(x, [&](const Tensor& lane) { return strided_copy(lane, shape, strides); });
}

Value broadcast_to(const Value& x, const Shape& shape) {
  return rearrange(x, [&](const Tensor& lane) { return broadcast_to(lane, shape); });
}

Value slice(const Value& x, int64_t axis, int64_t first, int64_t count, int64_t step) {
  axis = resolve_axis(axis, x.rank());
  Shape shape = x.shape();
  if (count <= 1) step = 1;
  if (count == 0) first = 0;
  const int64_t last = first + (count - 1) * step;
  if (count != 0 && (std::min(first, last) < 0 || std::max(first, last) >= shape[axis])) {
    refuse("entries {} to {} are outside axis {} of {}", first, last, axis, describe(shape));
  }
  Shape strides = strides_of(shape);
  const int64_t offset = first * strides[axis];
  shape[axis] = count;
  strides[axis] *= step;
  return rearrange(x,
                   [&](const Tensor& lane) { return strided_copy(lane, shape, strides, offset); });
}

Value concat(std::span<const Value> parts, int64_t axis) {
  if (parts.empty()) refuse("there is nothing to join");
  axis = resolve_axis(axis, parts.front().rank());
  Shape shape = parts.front().shape();
  int64_t length = 0;
  for (const Value& part : parts) {
    if (part.rank() > axis) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      refuse("shapes {} and {} cannot be joined along axis {}", describe(parts.front().shape()),
             describe(part.shape()), axis);
    }
    length += shape[axis];
  }
  shape[axis] = length;
  if (parts.size() == 1) return parts.front();
  return rearrange(parts, [&](std::span<const Tensor> lanes) { return join(lanes, shape, axis); });
}

Value take(const Value& x, const Tensor& offsets, const Value& fill) {
  const auto* offset = offsets.data<int64_t>();
  if (std::any_of(offset, offset + offsets.size(), [&](int64_t at) { return at >= x.size(); })) {
    refuse("an index is outside {}", describe(x.shape()));
  }
  const bool filled = fill.kind == Value::Kind::tensor;
  if (filled && fill.size() != 1) refuse("the fill value has {} elements, not 1", fill.size());
  const std::array operands = {x, fill};
  return rearrange(std::span(operands).first(filled ? 2 : 1), [&](std::span<const Tensor> parts) {
    Tensor result(parts[0].dtype(), offsets.shape());
    with_word(result, [&]<typename Word>(Word zero) {
      const Word outside = filled ? *parts[1].data<Word>() : zero;
      const Word* source = parts[0].data<Word>();
      Word* target = result.data<Word>();
      parallel_for(result.size(), kGrain, [=](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i)
          target[i] = offset[i] < 0 ? outside : source[offset[i]];
      });
    });
    return result;
  });
}

Value relabel(Value x, DType wider) {
  x.dtype = wider;
  return x;
}

}  // namespace ulpine
