// Writing updates into a copy of a tensor.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

using Reduction = Value (*)(Context&, const Value&, std::span<const int64_t>);

// That of integers is rounded down, and its sum may be wider than their type.
Value floored_mean(Context& context, const Value& x, std::span<const int64_t> axes) {
  if (is_float(x.dtype)) return reduce_mean(context, x, axes);
  const Wide count = x.shape()[axes.front()];
  const auto floored = [&](Wide sum) { return sum / count - (sum % count < 0 ? 1 : 0); };
  // Quotients and remainders are added apart, so that neither sum overflows.
  const Value wholes =
      reduce_sum(context, integerwise(x.dtype, x, [&](Wide a) { return a / count; }), axes);
  const Value rests =
      reduce_sum(context, integerwise(DType::i64, x, [&](Wide a) { return a % count; }), axes);
  return integerwise(x.dtype, wholes, rests, [&](Wide a, Wide b) { return a + floored(b); });
}

// Null for "none".
Reduction reduction_of(const Call& call) {
  const std::string name = call.string_attribute("reduction", "none");
  const bool logical = call[0].dtype == DType::boolean;
  if (name == "none") return nullptr;
  if (name == "max" || (name == "add" && logical)) return reduce_max;
  if (name == "min" || (name == "mul" && logical)) return reduce_min;
  if (name == "add") return reduce_sum;
  if (name == "mul") return reduce_product;
  if (name == "mean" && call.opset >= 29 && !logical) return floored_mean;
  refuse("\"{}\" is not a reduction", name);
}

Value flat(const Value& x) { return reshape(x, {x.size()}); }

std::span<int64_t> entries(const Tensor& table) {
  return {table.data<int64_t>(), static_cast<size_t>(table.size())};
}

Tensor own_offsets(const Value& x) {
  return index_table(x.shape(), [](int64_t i) { return i; });
}

bool interchangeable(const Value& x, int64_t i, int64_t j) {
  const auto same = [&](const Tensor& t) {
    return t.double_at(i) == t.double_at(j) && t.integer_at(i) == t.integer_at(j);
  };
  return std::ranges::all_of(x.lanes, same) && (!x.doubts || same(x.doubts));
}

// `targets` holds an offset in `data` for each update. Of different updates to one element, any
// may be the last.
Value overwrite(const Value& data, const Value& updates, const Tensor& targets) {
  const Tensor sources = own_offsets(data);
  Tensor doubts;
  for (int64_t i = 0; i < targets.size(); ++i) {
    const int64_t target = entries(targets)[i];
    if (target == kNowhere) continue;
    const int64_t earlier = std::exchange(entries(sources)[target], data.size() + i) - data.size();
    if (earlier < 0 || interchangeable(updates, earlier, i)) continue;
    if (!doubts) doubts = Tensor::zeros(DType::u8, data.shape());
    doubts.data<uint8_t>()[target] = kUnspecified;
  }
  return with_doubts(take(concat(std::array{flat(data), flat(updates)}, 0), sources), doubts);
}

// Elements that get equally many updates are reduced together, as the rows of one matrix.
Value accumulate(Context& context, const Value& data, const Value& updates, const Tensor& targets,
                 Reduction reduction) {
  const Tensor counts = Tensor::zeros(DType::i64, data.shape());
  for (const int64_t target : entries(targets)) {
    if (target != kNowhere) ++entries(counts)[target];
  }
  std::map<int64_t, std::vector<int64_t>> by_count;
  for (int64_t i = 0; i < data.size(); ++i) {
    if (entries(counts)[i] != 0) by_count[entries(counts)[i]].push_back(i);
  }

  std::vector<Tensor> matrices;
  std::vector<int64_t*> next_term(data.size());
  const Tensor sources = own_offsets(data);
  int64_t next_result = data.size();
  for (const auto& [count, elements] : by_count) {
    int64_t* row =
        matrices.emplace_back(DType::i64, Shape{std::ssize(elements), count + 1}).data<int64_t>();
    for (const int64_t element : elements) {
      *row = element;
      next_term[element] = row + 1;
      row += count + 1;
      entries(sources)[element] = next_result++;
    }
  }
  for (int64_t i = 0; i < targets.size(); ++i) {
    if (entries(targets)[i] != kNowhere) *next_term[entries(targets)[i]]++ = data.size() + i;
  }

  const Value terms = concat(std::array{flat(data), flat(updates)}, 0);
  Values parts{flat(data)};
  // The output is the accumulator, so a 16-bit one rounds after every update.
  const bool narrow = std::exchange(context.leeway.narrow_accumulators, true);
  for (const Tensor& matrix : matrices) {
    parts.push_back(flat(reduction(context, take(terms, matrix), Shape{1})));
  }
  context.leeway.narrow_accumulators = narrow;
  return take(concat(parts, 0), sources);
}

Value scatter(Call& call, const Tensor& targets) {
  const Value& updates = call[2];
  require_same_type(call[0], updates);
  if (updates.shape() != targets.shape()) {
    refuse("its updates need the shape {}, not {}", describe(targets.shape()),
           describe(updates.shape()));
  }
  const Reduction reduction = reduction_of(call);
  return reduction == nullptr ? overwrite(call[0], updates, targets)
                              : accumulate(call.context, call[0], updates, targets, reduction);
}

Value scatter_elements(Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t axis = resolve_axis(call.int_attribute("axis", 0), call[0].rank());
  const Positions positions = resolve_indices(call[1], {&shape[axis], 1});
  Value result = scatter(call, element_offsets(positions.at, shape, axis));
  if (!positions.doubts) return result;

  // A doubted index may write anywhere along the axis.
  const Tensor lines = merge_doubts(positions.doubts, axis);
  const Tensor doubts = Tensor::zeros(DType::u8, replace_axis(shape, axis, {1}));
  const Tensor offsets =
      element_offsets(Tensor::zeros(DType::i64, lines.shape()), doubts.shape(), axis);
  for (int64_t i = 0; i < lines.size(); ++i) {
    doubts.data<uint8_t>()[entries(offsets)[i]] = lines.data<uint8_t>()[i];
  }
  return with_doubts(std::move(result), doubts);
}

Value scatter_nd(Call& call) {
  const Shape& shape = call[0].shape();
  const Positions slices = slice_numbers(call[1], shape, 0);
  const int64_t indexed = call[1].shape().back();
  const int64_t width = extent(shape, indexed, call[0].rank());
  Shape updated = slices.at.shape();
  updated.insert(updated.end(), shape.begin() + indexed, shape.end());
  Value result = scatter(call, index_table(updated, [&](int64_t i) {
                           const int64_t slice = entries(slices.at)[i / width];
                           return slice == kNowhere ? kNowhere : slice * width + i % width;
                         }));
  if (!slices.doubts) return result;
  const Tensor anywhere = merge_doubts(slices.doubts.reshaped({slices.doubts.size()}), 0);
  return with_doubts(std::move(result), anywhere.reshaped({}));
}

Value tensor_scatter(Call& call) {
  const Value& cache = call[0];
  const Value& update = call[1];
  require_same_type(cache, update);
  const int64_t axis = resolve_axis(call.int_attribute("axis", -2), cache.rank());
  const std::string mode = call.string_attribute("mode", "linear");
  if (axis == 0) refuse("its axis may not be the batch axis");
  if (mode != "linear" && mode != "circular") refuse("\"{}\" is not a mode", mode);
  const int64_t batches = cache.shape()[0];
  const int64_t room = cache.shape()[axis];
  if (update.rank() != cache.rank() || update.shape()[axis] > room ||
      replace_axis(update.shape(), axis, {room}) != cache.shape()) {
    refuse("an update of shape {} does not fit a cache of shape {}", describe(update.shape()),
           describe(cache.shape()));
  }
  const Value starts = call.has(2) ? call[2] : Value(Tensor::zeros(DType::i64, {batches}));
  if (starts.shape() != Shape{batches}) refuse("it needs a write index for each of {}", batches);

  const Tensor doubts = selection_doubts(starts);
  const std::vector<int64_t> firsts = starts.reference().to_integers();
  const int64_t length = update.shape()[axis];
  const int64_t inner = extent(cache.shape(), axis + 1, cache.rank());
  const Tensor targets = index_table(update.shape(), [&](int64_t i) {
    const int64_t batch = i / (update.size() / batches);
    const int64_t first = firsts[batch];
    if (mode == "linear" && (first < 0 || first > room - length)) {
      if (doubts && doubts.data<uint8_t>()[batch] != 0) return kNowhere;
      refuse("{} entries from index {} do not fit a cache of {}", length, first, room);
    }
    const int64_t position = (first % room + room + i / inner % length) % room;
    return (i / inner / length * room + position) * inner + i % inner;
  });
  return with_doubts(overwrite(cache, update, targets), align_doubts(doubts, 0, cache.rank() - 1));
}

}  // namespace

void add_scatter_kernels(KernelTable& table) {
  table.add("Scatter", scatter_elements);
  table.add("ScatterElements", scatter_elements);
  table.add("ScatterND", scatter_nd);
  table.add("TensorScatter", tensor_scatter);
}

}  // namespace ulpine
