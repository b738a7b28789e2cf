#include <algorithm>
#include <cmath>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/convolution.h"
#include "reference/ops/spatial/window.h"
#include "reference/ops/sums/reductions.h"

namespace ulpine {
namespace {

// The sum of each window times `weight`.
Value window_sums(Call& call, const Value& x, const Window& window, double weight) {
  const int64_t batch = x.shape()[0], channels = x.shape()[1];
  const Shape shape = image_shape(batch, channels, output_extents(window));
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));
  const Value weights =
      broadcast_to(constant(x.dtype, weight), image_shape(1, 1, kernel_extents(window)));
  const Value planes = reshape(x, image_shape(batch * channels, 1, spatial_extents(x)));
  return reshape(convolve(call, planes, weights, {}), shape);
}

// Those in the input, or in its padding too. ceil_mode may reach cells beyond both.
double cells_counted(const Window& window, const Shape& position, bool with_padding) {
  double cells = 1;
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowAxis& axis = window[d];
    const int64_t low = with_padding ? -axis.pad_before : 0;
    const int64_t high = axis.input + (with_padding ? axis.pad_after : 0);
    cells *= static_cast<double>(axis.taps_within(position[d], low, high).count);
  }
  return cells;
}

// Terms are scaled before they are summed, as a 16-bit mean may fit where its sum does not.
Value average_pool(Call& call) {
  const Window window = pooling_window(call, call[0]);
  const auto full = static_cast<double>(element_count(kernel_extents(window)));
  Value means = window_sums(call, call[0], window, 1 / full);
  if (means.size() == 0) return means;

  const Shape outputs = output_extents(window);
  const bool with_padding = call.flag("count_include_pad");
  const Tensor empty = Tensor::zeros(DType::u8, outputs);
  std::vector<double> factors;
  Shape position(outputs.size());
  do {
    const double cells = cells_counted(window, position, with_padding);
    if (cells == 0) empty.data<uint8_t>()[factors.size()] = kUnspecified;
    factors.push_back(full / cells);
  } while (ulpine::advance(position, outputs));

  if (std::ranges::count(factors, 1.0) == std::ssize(factors)) return rounded(call.context, means);
  means = multiply(call.context, means, constant(means.dtype, outputs, factors));
  return with_doubts(rounded(call.context, means), empty);
}

Value lp_norms(Call& call, const std::function<Value(const Value&)>& sum) {
  Context& context = call.context;
  const Value& x = call[0];
  const auto p = static_cast<double>(call.int_attribute("p", 2));
  if (p <= 0) refuse("p is {}, but must be positive", p);
  if (p == 1) return sum(absolute(context, x));
  if (p == 2) return apply_function(context, "Sqrt", sum(multiply(context, x, x)));
  const Value sums = sum(power(context, absolute(context, x), constant(x.dtype, p)));
  return power(context, sums, rounded(context, constant(x.dtype, 1 / p)));
}

Value lp_pool(Call& call) {
  const Window window = pooling_window(call, call[0]);
  return lp_norms(call, [&](const Value& terms) { return window_sums(call, terms, window, 1); });
}

std::vector<int64_t> image_axes(const Value& x) {
  return axis_range(2, 2 + std::ssize(spatial_extents(x)));
}

Value global_lp_pool(Call& call) {
  const auto axes = image_axes(call[0]);
  return lp_norms(call, [&](const Value& terms) { return reduce_sum(call.context, terms, axes); });
}

// Backends slide one running sum along the channels, so each inherits the roundings, the NaN and
// the overflows of those before it.
Value as_running_sums(Context& context, const Value& sums, int64_t channels, int64_t area) {
  if (context.shadows == 0) return sums;
  const Value held = held_as_doubles(context, sums);
  const Format format = context.format(sums.dtype);
  const Tensor sigma(DType::f64, sums.shape()), doubts(DType::u8, sums.shape());
  for (int64_t i = 0; i < sigma.size(); ++i) {
    const bool first = i / area % channels == 0;
    const double own = 0.8 * held.reference().data<double>()[i] * format.accumulator / format.unit;
    sigma.data<double>()[i] = std::hypot(first ? 0 : sigma.data<double>()[i - area], own);
    doubts.data<uint8_t>()[i] =
        (first ? 0 : doubts.data<uint8_t>()[i - area]) | joint_doubts(held, i, 1);
  }
  return with_rounding(context, with_doubts(held, doubts), sigma);
}

// Local response normalisation: a sum of squares over a window of channels.
Value lrn(Call& call) {
  Context& context = call.context;
  const Value& x = call[0];
  const int64_t size = call.required<int64_t>("size");
  if (size < 1) refuse("size is {}, but must be positive", size);
  const int64_t area = element_count(spatial_extents(x));
  if (x.size() == 0) return x;

  const int64_t channels = x.shape()[1];
  const int64_t before = std::min((size - 1) / 2, channels - 1);
  const int64_t taps = before + 1 + std::min(size / 2, channels - 1);
  const Tensor offsets(DType::i64, {x.size(), taps});
  for (int64_t i = 0; i < x.size(); ++i) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t channel = i / area % channels + tap - before;
      offsets.data<int64_t>()[i * taps + tap] =
          channel >= 0 && channel < channels ? i + (tap - before) * area : -1;
    }
  }
  const Value sums = reduce_sum(context, take(multiply(context, x, x), offsets), Shape{1});
  const double alpha = call.float_attribute("alpha", 1e-4F) / static_cast<double>(size);
  Value base = add(context, scale(context, reshape(sums, x.shape()), alpha),
                   constant(x.dtype, call.float_attribute("bias", 1)));
  base = as_running_sums(context, base, channels, area);
  const Value beta = constant(x.dtype, call.float_attribute("beta", 0.75F));
  return divide(context, x, power(context, base, beta));
}

}  // namespace

void add_pooling_kernels(KernelTable& table) {
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add("GlobalAveragePool",
            [](Call& call) { return reduce_mean(call.context, call[0], image_axes(call[0])); });
  table.add("GlobalMaxPool",
            [](Call& call) { return reduce_max(call.context, call[0], image_axes(call[0])); });
  table.add("GlobalLpPool", global_lp_pool);
  table.add("LRN", lrn);
}

}  // namespace ulpine
