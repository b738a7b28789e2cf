#include "tools/compare/counterpart.h"

#include <algorithm>
#include <cmath>

#include "reference/engine/blocks.h"
#include "reference/engine/movement.h"
#include "tensor/float_format.h"

namespace ulpine::diff {
namespace {

Tensor permuted(const Tensor& tensor, const Shape& permutation) {
  return permutation.empty() ? tensor : transpose(Value(tensor), permutation).reference();
}

Tensor encoded(const Tensor& reals, const Grid& grid, DType dtype) {
  std::vector<double> values = reals.to_doubles();
  for (double& value : values) {
    const double held = std::isnan(value) ? 0 : std::clamp(value, grid.low, grid.high);
    value = std::nearbyint(held / grid.scale) + grid.zero;
  }
  return Tensor::from_doubles(dtype, reals.shape(), values);
}

Tensor saturated_to(const Tensor& tensor, DType dtype) {
  const double largest = largest_of(dtype);
  const bool fits = largest >= largest_of(tensor.dtype());
  return convert(fits ? tensor : clamped(tensor, -largest, largest), dtype);
}

}  // namespace

double largest_of(DType dtype) { return is_float(dtype) ? float_format(dtype).largest : HUGE_VAL; }

Tensor clamped(const Tensor& tensor, double low, double high) {
  const auto outside = [=](const Block& x) { return is_finite(x) & ((x < low) | (x > high)); };
  if (!any_element(tensor, outside)) return tensor;
  return tabulate(tensor.shape(), [&](int64_t first, int count) {
    const Block x = read_block(tensor, first, count);
    return select(outside(x), min(max(x, low), high), x);
  });
}

Data as_in_a(const Data& own, const Counterpart& counterpart, const Data& theirs) {
  if (!own.tensor) return own;
  const Tensor tensor =
      permuted(own.tensor, counterpart.permutation).reshaped(theirs.tensor.shape());
  if (!counterpart.decodes()) return tensor;
  return tabulate(tensor.shape(), [&](int64_t first, int count) {
    return (read_block(tensor, first, count) - counterpart.grid->zero) * counterpart.grid->scale;
  });
}

Data as_in_b(const Data& theirs, const Counterpart& counterpart, const Data& own) {
  if (!theirs.tensor) {
    Data items = theirs;
    for (size_t i = 0; i < items.items.size(); ++i) {
      items.items[i] = saturated_to(items.items[i], own.items[i].dtype());
    }
    return items;
  }
  const Shape& permutation = counterpart.permutation;
  Shape shape = own.tensor.shape();
  Shape inverse(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis) {
    shape[axis] = own.tensor.shape()[permutation[axis]];
    inverse[permutation[axis]] = static_cast<int64_t>(axis);
  }
  const Tensor tensor = permuted(theirs.tensor.reshaped(shape), inverse);
  return counterpart.decodes() ? encoded(tensor, *counterpart.grid, own.tensor.dtype())
                               : saturated_to(tensor, own.tensor.dtype());
}

}  // namespace ulpine::diff
