#include "reference/engine/shapes.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace ulpine {

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& dim = result[result.size() - shorter.size() + i];
    if (dim == 1) dim = shorter[i];
    if (shorter[i] != 1 && shorter[i] != dim) {
      refuse("shapes {} and {} do not broadcast", describe(a), describe(b));
    }
  }
  return result;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  if (broadcast_shapes(from, to) != to) {
    refuse("shape {} does not broadcast to {}", describe(from), describe(to));
  }
  Shape strides = strides_of(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) refuse("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

std::vector<int64_t> resolve_axes(std::span<const int64_t> axes, int64_t rank) {
  std::vector<int64_t> resolved;
  for (const int64_t axis : axes) {
    if (std::ranges::count(resolved, resolve_axis(axis, rank)) != 0) {
      refuse("axes {} name an axis twice", describe(axes));
    }
    resolved.push_back(resolve_axis(axis, rank));
  }
  return resolved;
}

std::vector<int64_t> axis_range(int64_t first, int64_t last) {
  std::vector<int64_t> axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t extent(const Shape& shape, int64_t first, int64_t last) {
  return first >= last ? 1 : element_count(std::span(shape).subspan(first, last - first));
}

bool advance(std::span<int64_t> index, std::span<const int64_t> shape) {
  for (size_t i = index.size(); i-- > 0;) {
    if (++index[i] < shape[i]) return true;
    index[i] = 0;
  }
  return false;
}

}  // namespace ulpine
