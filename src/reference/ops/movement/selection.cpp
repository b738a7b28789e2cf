#include "reference/ops/movement/selection.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"

namespace ulpine {
namespace {

void repeat_element(std::byte* to, size_t bytes, const Tensor* element) {
  if (element == nullptr) {
    std::memset(to, 0, bytes);
    return;
  }
  std::memcpy(to, element->bytes(), element->byte_size());
  for (size_t done = element->byte_size(); done < bytes; done *= 2) {
    std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

Tensor pick_slices(const Tensor& from, int64_t axis, const Tensor& positions, const Tensor* fill) {
  Tensor result(from.dtype(), replace_axis(from.shape(), axis, positions.shape()));
  if (result.size() == 0) return result;
  const int64_t* at = positions.data<int64_t>();
  const int64_t count = positions.size();
  const int64_t outer = extent(from.shape(), 0, axis);
  const size_t slice_bytes = extent(from.shape(), axis + 1, from.rank()) * size_of(from.dtype());
  std::byte* to = result.bytes();
  for (int64_t block = 0; block < outer; ++block) {
    const std::byte* source = from.bytes() + block * from.shape()[axis] * slice_bytes;
    // Neighbouring slices are copied as one.
    for (int64_t first = 0, last = 0; first < count; first = last) {
      const bool filled = at[first] == kNowhere;
      const auto follows = [&](int64_t i) { return at[i] == (filled ? kNowhere : at[i - 1] + 1); };
      for (last = first + 1; last < count && follows(last);) ++last;
      const size_t bytes = (last - first) * slice_bytes;
      if (filled) {
        repeat_element(to, bytes, fill);
      } else {
        std::memcpy(to, source + at[first] * slice_bytes, bytes);
      }
      to += bytes;
    }
  }
  return result;
}

}  // namespace

Positions resolve_indices(const Value& indices, std::span<const int64_t> limits) {
  if (indices.dtype != DType::i32 && indices.dtype != DType::i64) {
    refuse("indices must be int32 or int64, not {}", name_of(indices.dtype));
  }
  Positions positions{Tensor(DType::i64, indices.shape()), selection_doubts(indices)};
  const std::span at(positions.at.data<int64_t>(), indices.size());
  indices.reference().read(0, at);
  for (size_t i = 0; i < at.size(); ++i) {
    const int64_t limit = limits[i % limits.size()];
    if (at[i] >= -limit && at[i] < limit) {
      if (at[i] < 0) at[i] += limit;
    } else if (positions.doubts && positions.doubts.data<uint8_t>()[i] != 0) {
      at[i] = kNowhere;
    } else {
      refuse("index {} is out of range for an axis of size {}", at[i], limit);
    }
  }
  return positions;
}

Value pick(const Value& x, int64_t axis, const Tensor& positions, const Value& fill) {
  if (fill.kind == Value::Kind::none) {
    return rearrange(x, [&](const Tensor& t) { return pick_slices(t, axis, positions, nullptr); });
  }
  return rearrange(std::array{x, fill}, [&](std::span<const Tensor> t) {
    return pick_slices(t[0], axis, positions, &t[1]);
  });
}

Tensor element_offsets(const Tensor& at, const Shape& data, int64_t axis) {
  bool fits = at.rank() == std::ssize(data);
  for (int64_t i = 0; fits && i < at.rank(); ++i) fits = i == axis || at.shape()[i] <= data[i];
  if (!fits) {
    refuse("indices of shape {} do not fit data of shape {}", describe(at.shape()), describe(data));
  }
  const Shape strides = strides_of(data);
  Shape index(data.size());
  return index_table(at.shape(), [&](int64_t i) {
    const int64_t position = at.data<int64_t>()[i];
    int64_t offset = 0;
    for (int64_t a = 0; a < at.rank(); ++a)
      offset += (a == axis ? position : index[a]) * strides[a];
    ulpine::advance(index, at.shape());
    return position == kNowhere ? kNowhere : offset;
  });
}

Positions slice_numbers(const Value& indices, const Shape& data, int64_t batch_axes) {
  const Shape& shape = indices.shape();
  if (batch_axes < 0 || batch_axes >= indices.rank() ||
      shape.back() > std::ssize(data) - batch_axes ||
      !std::equal(shape.begin(), shape.begin() + batch_axes, data.begin())) {
    refuse("indices of shape {} do not fit data of shape {} with {} batch axes", describe(shape),
           describe(data), batch_axes);
  }
  const int64_t depth = shape.back();
  const std::span limits = std::span(data).subspan(batch_axes, depth);
  const Positions coordinates = resolve_indices(indices, limits);
  const Shape tuples(shape.begin(), shape.end() - 1);
  const int64_t per_batch = extent(tuples, batch_axes, std::ssize(tuples));
  Positions slices;
  slices.at = index_table(tuples, [&](int64_t tuple) {
    int64_t number = tuple / per_batch;
    for (int64_t a = 0; a < depth; ++a) {
      const int64_t coordinate = coordinates.at.data<int64_t>()[tuple * depth + a];
      if (coordinate == kNowhere) return kNowhere;
      number = number * limits[a] + coordinate;
    }
    return number;
  });
  if (coordinates.doubts) {
    slices.doubts = merge_doubts(coordinates.doubts, indices.rank() - 1).reshaped(tuples);
  }
  return slices;
}

Tensor merge_doubts(const Tensor& flags, int64_t axis) {
  if (!flags) return {};
  Tensor merged = Tensor::zeros(DType::u8, replace_axis(flags.shape(), axis, {1}));
  const int64_t inner = extent(flags.shape(), axis + 1, flags.rank());
  const int64_t block = inner * flags.shape()[axis];
  for (int64_t i = 0; i < flags.size(); ++i) {
    merged.data<uint8_t>()[i / block * inner + i % inner] |= flags.data<uint8_t>()[i];
  }
  return merged;
}

Tensor align_doubts(const Tensor& flags, int64_t before, int64_t after) {
  if (!flags) return {};
  return flags.reshaped(replace_axis(Shape(before + 1 + after, 1), before, flags.shape()));
}

Shape replace_axis(const Shape& shape, int64_t axis, const Shape& others) {
  Shape result(shape.begin(), shape.begin() + axis);
  result.insert(result.end(), others.begin(), others.end());
  result.insert(result.end(), shape.begin() + axis + 1, shape.end());
  return result;
}

void require_same_type(const Value& a, const Value& b) {
  if (a.dtype != b.dtype) {
    refuse("its operands must have one type, not {} and {}", name_of(a.dtype), name_of(b.dtype));
  }
}

}  // namespace ulpine
