#include <algorithm>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/spatial/window.h"
#include "reference/ops/sums/reductions.h"

// Operators that spread the results of a sliding window back over the image.
namespace ulpine {
namespace {

// Calls visit(tap, offset) for each tap of the window at `position` that lies in the plane.
void visit_taps(const Window& window, const Shape& position,
                const std::function<void(int64_t, int64_t)>& visit) {
  Shape firsts, counts, step(window.size());
  for (size_t d = 0; d < window.size(); ++d) {
    const TapRange taps = window[d].taps_within(position[d], 0, window[d].input);
    if (taps.count == 0) return;
    firsts.push_back(taps.first);
    counts.push_back(taps.count);
  }
  do {
    int64_t tap = 0, offset = 0;
    for (size_t d = 0; d < window.size(); ++d) {
      tap = tap * window[d].kernel + firsts[d] + step[d];
      offset = offset * window[d].input + window[d].source(position[d], firsts[d] + step[d]);
    }
    visit(tap, offset);
  } while (ulpine::advance(step, counts));
}

Tensor no_offsets(const Shape& shape) {
  Tensor offsets(DType::i64, shape);
  std::fill_n(offsets.data<int64_t>(), offsets.size(), -1);
  return offsets;
}

// The window of the MaxPool that this node undoes, over the smallest image that it fits.
Window undone_window(const Call& call, const Shape& pooled) {
  const size_t rank = pooled.size();
  const Shape kernel = window_attribute(call, "kernel_shape", rank, 1);
  const Shape strides = window_attribute(call, "strides", rank, 1);
  const Shape pads = window_attribute(call, "pads", 2 * rank, 0);
  Window window;
  for (size_t d = 0; d < rank; ++d) {
    const int64_t padded = element_count(Shape{pooled[d], strides[d]}) - strides[d] + kernel[d];
    window.push_back({padded - pads[d] - pads[rank + d], pooled[d], kernel[d], strides[d], 1,
                      pads[d], pads[rank + d]});
  }
  return window;
}

// An index that a tie decided may name any cell of its window; any other doubt, any cell at all.
void doubt_destinations(const Value& x, const Value& indices, const Shape& targets,
                        const Window& window, const Tensor& doubts) {
  const Tensor open = selection_doubts(indices);
  if (!open) return;
  const Shape pooled = output_extents(window);
  const int64_t in_size = element_count(pooled);
  const int64_t out_size = extent(doubts.shape(), 2, doubts.rank());
  uint8_t everywhere = 0;
  Shape position(pooled.size());
  for (int64_t i = 0; i < x.size(); ++i, ulpine::advance(position, pooled)) {
    const uint8_t why = open.data<uint8_t>()[i];
    if (why == 0) continue;
    const bool is_zero =
        std::ranges::all_of(x.lanes, [&](const Tensor& lane) { return lane.double_at(i) == 0; });
    if (is_zero && why == kChoice) continue;
    bool in_window = false;
    visit_taps(window, position, [&](int64_t, int64_t offset) {
      const int64_t at = i / in_size * out_size + offset;
      doubts.data<uint8_t>()[at] |= why;
      in_window |= at == targets[i];
    });
    if (!in_window) everywhere |= why;
  }
  for (int64_t i = 0; i < doubts.size(); ++i) doubts.data<uint8_t>()[i] |= everywhere;
}

// ONNX's own test reads indices as offsets into the smallest image, and pads that to output_shape.
// Its text has them count in the output itself.
Shape read_targets(const Call& call, const Shape& smallest, const Shape& shape) {
  Shape targets = call[1].reference().to_integers();
  if (targets.empty() || std::ranges::min(smallest) <= 0 || std::ranges::min(targets) < 0 ||
      std::ranges::max(targets) >= element_count(smallest)) {
    return targets;
  }
  const Shape strides = strides_of(shape);
  Shape others;
  for (int64_t rest : targets) {
    int64_t& other = others.emplace_back();
    for (size_t d = shape.size(); d-- > 0; rest /= smallest[d]) {
      other += rest % smallest[d] * strides[d];
    }
  }
  return choose<Shape>(call, "indices count in", {"the output", "the smallest image"},
                       {targets, others});
}

Value max_unpool(Call& call) {
  const Value &x = call[0], &indices = call[1];
  if (indices.shape() != x.shape()) {
    refuse("its indices have the shape {}, but its input {}", describe(indices.shape()),
           describe(x.shape()));
  }
  Window window = undone_window(call, spatial_extents(x));
  Shape shape{x.shape()[0], x.shape()[1]};
  for (const WindowAxis& axis : window) shape.push_back(axis.input);
  const Shape smallest = shape;
  if (call.has(2)) {
    const Shape wanted = call.integers(2);
    if (wanted.size() != shape.size() || wanted[0] != shape[0] || wanted[1] != shape[1]) {
      refuse("output_shape is {}, but its input has the shape {}", describe(wanted),
             describe(x.shape()));
    }
    shape = wanted;
    for (size_t d = 0; d < window.size(); ++d) window[d].input = shape[d + 2];
  }

  const Tensor offsets = no_offsets(shape), doubts = Tensor::zeros(DType::u8, shape);
  const Shape targets = read_targets(call, smallest, shape);
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t target = targets[i];
    if (target < 0 || target >= offsets.size()) {
      refuse("the index {} is outside an output of the shape {}", target, describe(shape));
    }
    int64_t& source = offsets.data<int64_t>()[target];
    if (source >= 0 && x.reference().double_at(source) != x.reference().double_at(i)) {
      doubts.data<uint8_t>()[target] = kUnspecified;
    }
    source = i;
  }
  doubt_destinations(x, indices, targets, window, doubts);
  return with_doubts(take(x, offsets), doubts);
}

Value col2im(Call& call) {
  const Value& columns = call[0];
  const Shape image = call.integers(1), block = call.integers(2);
  // The specification speaks only of two spatial axes or more.
  if (image.size() < 2) call.path_uncertain = true;
  const int64_t area = element_count(image);
  const Window window = sliding_window(call, image, block);
  const Shape positions = output_extents(window);
  const int64_t taps = element_count(block), count = element_count(positions);
  if (columns.rank() != 3 || columns.shape()[1] % taps != 0 || columns.shape()[2] != count) {
    refuse("its input has the shape {}, but needs [N, C * {}, {}]", describe(columns.shape()), taps,
           count);
  }
  const Shape shape = image_shape(columns.shape()[0], columns.shape()[1] / taps, image);
  if (columns.size() == 0 || area == 0) return Value(Tensor::zeros(columns.dtype, shape));

  std::vector<Shape> terms(area);
  Shape position(positions.size());
  for (int64_t at = 0; at < count; ++at, ulpine::advance(position, positions)) {
    visit_taps(window, position,
               [&](int64_t tap, int64_t pixel) { terms[pixel].push_back(tap * count + at); });
  }
  const int64_t depth = std::max<int64_t>(1, std::ssize(std::ranges::max(terms, {}, &Shape::size)));
  const Tensor offsets = no_offsets({element_count(shape), depth});
  for (int64_t i = 0; i < offsets.shape()[0]; ++i) {
    std::ranges::transform(terms[i % area], offsets.data<int64_t>() + i * depth,
                           [&](int64_t term) { return i / area * taps * count + term; });
  }
  const Value gathered = take(columns, offsets);
  const auto combine = columns.dtype == DType::boolean ? reduce_max : reduce_sum;
  return reshape(combine(call.context, gathered, Shape{1}), shape);
}

}  // namespace

void add_unpooling_kernels(KernelTable& table) {
  table.add("MaxUnpool", max_unpool);
  table.add("Col2Im", col2im);
}

}  // namespace ulpine
