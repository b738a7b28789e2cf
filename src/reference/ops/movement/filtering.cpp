// Operators whose output's shape depends on their operand's values.

#include <algorithm>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/ordering.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

Tensor list_of(const std::vector<int64_t>& values) {
  return Tensor::from_integers(DType::i64, {std::ssize(values)}, values);
}

Value held(Call& call) {
  return is_float(call[0].dtype) ? as_held(call.context, call[0]) : call[0];
}

// The operand and its axis; without that attribute, the operand is flattened.
std::pair<Value, int64_t> along_axis(const Call& call, const Value& x) {
  const auto* axis = call.node.find<int64_t>("axis");
  if (axis == nullptr) return {reshape(x, {x.size()}), 0};
  return {x, resolve_axis(*axis, x.rank())};
}

Value compress(Call& call) {
  const auto [x, axis] = along_axis(call, call[0]);
  if (call[1].rank() != 1) refuse("its condition has the shape {}", describe(call[1].shape()));
  const std::vector<int64_t> condition = call.integers(1);
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(condition); ++i) {
    if (condition[i] == 0) continue;
    if (i >= x.shape()[axis]) refuse("it selects entry {} of only {}", i, x.shape()[axis]);
    kept.push_back(i);
  }
  return pick(x, axis, list_of(kept));
}

Value non_zero(Call& call) {
  const Value x = held(call);
  const Tensor numbers = convert(x.reference(), DType::f64);
  const Bounds bounds = bounds_of(x);
  std::vector<int64_t> found;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (numbers.data<double>()[i] != 0) found.push_back(i);
    if (x.doubts) call.path_uncertain |= (x.doubts.data<uint8_t>()[i] & ~kMayBeInfinite) != 0;
    if (!x.noisy()) continue;
    const double low = bounds.low.data<double>()[i];
    const double high = bounds.high.data<double>()[i];
    call.path_uncertain |= low < high && low <= 0 && high >= 0;
  }
  const Shape strides = strides_of(x.shape());
  const int64_t count = std::ssize(found);
  return Value(index_table({x.rank(), count}, [&](int64_t i) {
    return found[i % count] / strides[i / count] % x.shape()[i / count];
  }));
}

// Whether rounding could change how two rows compare, the first being no greater.
bool may_swap(const Bounds& bounds, int64_t row, int64_t next, int64_t width) {
  const double* low = bounds.low.data<double>();
  const double* high = bounds.high.data<double>();
  for (int64_t a = row * width, b = next * width; a < (row + 1) * width; ++a, ++b) {
    if (high[a] < low[b]) return false;
    if (low[a] != high[a] || low[b] != high[b]) return true;
  }
  return false;
}

Values unique(Call& call) {
  const auto [x, axis] = along_axis(call, held(call));
  // One entry of the axis to a row.
  std::vector<int64_t> axes = axis_range(0, x.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Value rows = transpose(x, axes);
  const int64_t count = x.shape()[axis];
  const int64_t width = extent(rows.shape(), 1, rows.rank());
  const Tensor keys = order_keys(rows.reference());
  const auto row = [&](int64_t i) { return std::span(keys.data<int64_t>() + i * width, width); };
  const Tensor positions = index_table({count}, [](int64_t i) { return i; });
  const std::span order(positions.data<int64_t>(), count);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(row(a), row(b));
  });

  const Bounds bounds = bounds_of(rows);
  if (count > 1 && order_doubts(x)) call.path_uncertain = true;
  std::vector<std::span<int64_t>> groups;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && x.noisy()) call.path_uncertain |= may_swap(bounds, order[i - 1], order[i], width);
    if (i > 0 && std::ranges::equal(row(order[i - 1]), row(order[i]))) {
      groups.back() = {groups.back().data(), groups.back().size() + 1};
    } else {
      groups.push_back(order.subspan(i, 1));
    }
  }
  if (!call.flag("sorted", true)) {
    std::ranges::sort(groups, {}, [](std::span<int64_t> group) { return group.front(); });
  }

  const Shape distinct{std::ssize(groups)};
  const Tensor firsts = index_table(distinct, [&](int64_t i) { return groups[i].front(); });
  const Tensor sizes = index_table(distinct, [&](int64_t i) { return std::ssize(groups[i]); });
  const Tensor inverse(DType::i64, {count});
  for (int64_t i = 0; i < distinct[0]; ++i) {
    for (const int64_t member : groups[i]) inverse.data<int64_t>()[member] = i;
  }
  return {pick(x, axis, firsts), Value(firsts), Value(inverse), Value(sizes)};
}

}  // namespace

void add_filtering_kernels(KernelTable& table) {
  table.add("Compress", compress);
  table.add("NonZero", non_zero);
  table.add_multi("Unique", unique);
}

}  // namespace ulpine
