// Cutting tensors apart, joining them, and filling in around them.

#include "reference/ops/movement/slicing.h"

#include <algorithm>

#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

Value concat_node(Call& call) {
  const int64_t axis = resolve_axis(call.required<int64_t>("axis"), call[0].rank());
  for (size_t i = 1; i < call.inputs.size(); ++i) require_same_type(call[0], call[i]);
  return concat(call.inputs, axis);
}

Values split_node(Call& call) {
  const Value& x = call[0];
  const int64_t axis = resolve_axis(call.int_attribute("axis", 0), x.rank());
  const int64_t parts = std::ssize(call.node.outputs);
  std::optional<std::vector<int64_t>> sizes = call.list("split", 1);
  if (parts == 0 || call.int_attribute("num_outputs", parts) != parts) {
    refuse("num_outputs is not its number of outputs, {}", parts);
  }
  if (!sizes || sizes->empty()) {
    const int64_t whole = x.shape()[axis];
    const int64_t each = (whole + parts - 1) / parts;
    sizes.emplace(parts, each);
    if (call.opset >= 18) sizes->back() = whole - each * (parts - 1);
  }
  if (std::ssize(*sizes) != parts) refuse("it has {} sizes for {} outputs", sizes->size(), parts);
  return split(x, axis, *sizes);
}

struct Stretch {
  int64_t first, count, step;
};

Stretch clamp_slice(const Call& call, int64_t start, int64_t end, int64_t step, int64_t size) {
  if (step == 0) refuse("a step is zero");
  if (size == 0) return {0, 0, 1};
  // The text clamps such a start to 0. numpy, which it cites, and ONNX's reference take nothing.
  if (step < 0 && start < -size &&
      ask(call, "going backwards from before the axis", {"starts at 0", "gives nothing"}) == 1)
    return {0, 0, 1};
  // Opset 10 recommends INT_MAX for "the end", whichever way the slice runs.
  const bool endless = end == INT32_MAX || end == INT64_MAX;
  if (step < 0 && endless && call.opset < 11 &&
      ask(call, "going backwards to INT_MAX", {"gives nothing", "runs to the front"}) == 1)
    end = INT64_MIN;
  const int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - back);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, -back, size - back);
  if (step < 0 ? end >= start : end <= start) return {0, 0, 1};
  const int64_t count = (end - start + (step < 0 ? 1 : -1)) / step + 1;
  return {start, count, count == 1 ? 1 : step};
}

Value slice_node(Call& call) {
  const Value& x = call[0];
  const auto starts = call.list("starts", 1);
  const auto ends = call.list("ends", 2);
  if (!starts || !ends) refuse("it needs starts and ends");
  const size_t count = starts->size();
  const auto axes = resolve_axes(call.list("axes", 3).value_or(axis_range(0, count)), x.rank());
  const auto steps = call.has(4) ? call.integers(4) : std::vector<int64_t>(count, 1);
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    refuse("its starts, ends, axes and steps differ in length");
  }
  Shape shape = x.shape();
  Shape strides = strides_of(shape);
  int64_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    const Stretch stretch = clamp_slice(call, (*starts)[i], (*ends)[i], steps[i], shape[axes[i]]);
    first += stretch.first * strides[axes[i]];
    shape[axes[i]] = stretch.count;
    strides[axes[i]] *= stretch.step;
  }
  return rearrange(x, [&](const Tensor& t) { return strided_copy(t, shape, strides, first); });
}

enum class PadMode : uint8_t { constant, reflect, edge, wrap };

PadMode pad_mode(const std::string& name) {
  if (name == "constant") return PadMode::constant;
  if (name == "reflect") return PadMode::reflect;
  if (name == "edge") return PadMode::edge;
  if (name == "wrap") return PadMode::wrap;
  refuse("\"{}\" is not a mode", name);
}

// Which of the entries [first, last) stands at `position` when they are padded without end.
int64_t pad_source(PadMode mode, int64_t position, int64_t first, int64_t last) {
  if (position >= first && position < last) return position;
  if (mode == PadMode::constant || first >= last) return kNowhere;
  if (mode == PadMode::edge || last - first == 1) return std::clamp(position, first, last - 1);
  const int64_t period = mode == PadMode::wrap ? last - first : 2 * (last - first - 1);
  const int64_t phase = ((position - first) % period + period) % period;
  return first + (phase < last - first ? phase : period - phase);
}

// The specification does not say whether a negative pad removes entries before the other end is
// padded from them, or after.
Value pad_axis(const Value& x, int64_t axis, int64_t before, int64_t after, PadMode mode,
               const Value& fill) {
  const int64_t size = x.shape()[axis];
  if (size == 0 && mode != PadMode::constant) refuse("only a constant can pad an empty axis");
  const Shape padded{size + before + after};
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t last = size + std::min<int64_t>(after, 0);
  const auto cut_first = [&](int64_t i) { return pad_source(mode, i - before, first, last); };
  Value result = pick(x, axis, index_table(padded, cut_first), fill);
  if (last - first == size || mode == PadMode::constant) return result;
  const Tensor open = index_table(padded, [&](int64_t i) {
    return cut_first(i) == pad_source(mode, i - before, 0, size) ? 0 : kUnspecified;
  });
  return with_doubts(std::move(result),
                     align_doubts(convert(open, DType::u8), axis, x.rank() - axis - 1));
}

Value pad_fill(const Call& call) {
  const DType dtype = call[0].dtype;
  if (const float* value = call.node.find<float>("value")) {
    return Value(Tensor::from_doubles(dtype, {}, std::vector<double>{*value}));
  }
  if (!call.has(2) || call[2].size() == 0) return {};
  if (call[2].size() != 1) refuse("its constant has the shape {}", describe(call[2].shape()));
  require_same_type(call[0], call[2]);
  return call[2];
}

Value pad(Call& call) {
  Value x = call[0];
  const PadMode mode = pad_mode(call.string_attribute("mode", "constant"));
  const auto pads = call.list("pads", 1).value_or(Shape{});
  const auto axes =
      call.has(3) ? resolve_axes(call.integers(3), x.rank()) : axis_range(0, x.rank());
  const size_t count = axes.size();
  if (pads.size() != 2 * count) refuse("pads {} do not fit {} axes", describe(pads), count);
  Shape shape = x.shape();
  for (size_t i = 0; i < count; ++i) {
    constexpr int64_t kLongest = int64_t{1} << 56;
    const auto sane = [](int64_t amount) { return amount > -kLongest && amount < kLongest; };
    const bool fits = sane(pads[i]) && sane(pads[count + i]);
    if (fits) shape[axes[i]] += pads[i] + pads[count + i];
    if (!fits || shape[axes[i]] < 0) {
      refuse("pads {} do not fit the shape {}", describe(pads), describe(x.shape()));
    }
  }
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));
  const Value fill = mode == PadMode::constant ? pad_fill(call) : Value();
  for (size_t i = 0; i < count; ++i) {
    if (pads[i] == 0 && pads[count + i] == 0) continue;
    x = pad_axis(x, axes[i], pads[i], pads[count + i], mode, fill);
  }
  return x;
}

Value triangle(Call& call) {
  const Value& x = call[0];
  if (x.rank() < 2) refuse("it needs a matrix, not the shape {}", describe(x.shape()));
  const int64_t diagonal = call.has(1) ? call.integer(1) : 0;
  const bool upper = call.flag("upper", true);
  if (x.size() == 0) return x;
  const Shape matrix(x.shape().end() - 2, x.shape().end());
  const Tensor kept = index_table(matrix, [&](int64_t i) {
    const int64_t above = i % matrix[1] - i / matrix[1];
    return (upper ? above >= diagonal : above <= diagonal) ? i : kNowhere;
  });
  return reshape(pick(reshape(x, {x.size() / kept.size(), kept.size()}), 1, kept), x.shape());
}

}  // namespace

Values split(const Value& x, int64_t axis, std::span<const int64_t> sizes) {
  Wide total = 0;
  for (const int64_t size : sizes) total += size;
  if (total != x.shape()[axis] || std::ranges::any_of(sizes, [](int64_t n) { return n < 0; })) {
    refuse("an axis of size {} cannot be split into {}", x.shape()[axis], describe(sizes));
  }
  Values parts;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, first, size));
    first += size;
  }
  return parts;
}

Value stack(Values parts, int64_t axis) {
  const Shape each = parts.front().shape();
  axis = resolve_axis(axis, std::ssize(each) + 1);
  Shape raised = each;
  raised.push_back(1);
  std::rotate(raised.begin() + axis, raised.end() - 1, raised.end());
  for (Value& part : parts) {
    require_same_type(parts.front(), part);
    if (part.shape() != each) {
      refuse("the shapes {} and {} cannot be stacked", describe(each), describe(part.shape()));
    }
    part = reshape(part, raised);
  }
  return concat(parts, axis);
}

Value entry(const Value& x, int64_t axis, int64_t position) {
  return pick(x, axis, index_table({}, [&](int64_t) { return position; }));
}

void add_slicing_kernels(KernelTable& table) {
  table.add("Concat", concat_node);
  table.add_multi("Split", split_node);
  table.add("Slice", slice_node);
  table.add("Pad", pad);
  table.add("Trilu", triangle);
}

}  // namespace ulpine
