#include <cmath>

#include "reference/engine/movement.h"
#include "reference/engine/shapes.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/families.h"
#include "reference/ops/lanes.h"
#include "reference/ops/spatial/interpolation.h"
#include "reference/ops/spatial/window.h"
#include "reference/ops/sums/matmul.h"

namespace ulpine {
namespace {

// `offsets` is [taps, axes, positions]; the result is [taps, positions].
std::vector<Stencil> deformed_stencils(const Window& window, const Coordinate* offsets,
                                       double unit) {
  const Shape kernel = kernel_extents(window), outputs = output_extents(window);
  const int64_t positions = element_count(outputs);
  std::vector<Stencil> stencils;
  Shape tap(kernel.size()), position(outputs.size());
  do {
    for (int64_t p = 0; p < positions; ++p, ulpine::advance(position, outputs)) {
      Stencil stencil{.taps = {{0, 1}}};
      for (size_t d = 0; d < window.size(); ++d) {
        const Coordinate offset = offsets[d * positions + p];
        const double at = static_cast<double>(window[d].source(position[d], tap[d])) + offset.value;
        const double rounding = 0.6 * unit * std::max(std::abs(at), std::abs(offset.value));
        const Coordinate source{at, offset.spread + rounding};
        stencil =
            crossed(stencil, zero_padded_stencil({}, source, window[d].input), window[d].input);
      }
      stencils.push_back(std::move(stencil));
    }
    offsets += std::ssize(window) * positions;
  } while (ulpine::advance(tap, kernel));
  return stencils;
}

// Has the elements of [N, C, taps, positions].
Value deformed_columns(Context& context, const Value& x, const Value& offsets, const Window& window,
                       int64_t offset_groups) {
  const std::vector<Coordinate> coordinates = coordinates_of(offsets);
  const Sampler sampler(context, x);
  const int64_t groups = x.shape()[0] * offset_groups, channels = x.shape()[1] / offset_groups;
  const int64_t area = extent(x.shape(), 2, x.rank());
  Values parts;
  for (int64_t group = 0; group < groups; ++group) {
    const Coordinate* first = coordinates.data() + group * (offsets.size() / groups);
    parts.push_back(sampler.sample({group * channels, channels, area},
                                   deformed_stencils(window, first, context.format(x.dtype).unit)));
  }
  return concat(parts, 0);
}

Value deform_conv(Call& call) {
  Context& context = call.context;
  const Value &x = call[0], &weights = call[1];
  const Window window = sliding_window(call, spatial_extents(x), spatial_extents(weights));
  const int64_t batch = x.shape()[0], channels = x.shape()[1], filters = weights.shape()[0];
  const int64_t groups = call.int_attribute("group", 1);
  const int64_t offset_groups = call.int_attribute("offset_group", 1);
  if (groups < 1 || offset_groups < 1 || channels % groups != 0 || filters % groups != 0 ||
      channels % offset_groups != 0) {
    refuse("{} channels and {} filters do not split into {} groups and {} offset groups", channels,
           filters, groups, offset_groups);
  }
  const Shape kernel = call.ints_attribute("kernel_shape", kernel_extents(window));
  const Shape outputs = output_extents(window);
  expect_shape(call, 1, image_shape(filters, channels / groups, kernel));
  const int64_t taps = element_count(kernel), positions = element_count(outputs);
  const int64_t masks = element_count(Shape{offset_groups, taps});
  expect_shape(call, 2, image_shape(batch, masks * std::ssize(window), outputs));
  expect_shape(call, 3, {filters});
  expect_shape(call, 4, image_shape(batch, masks, outputs));
  const Shape shape = image_shape(batch, filters, outputs);
  if (element_count(shape) == 0) return Value(Tensor(x.dtype, shape));

  Value columns = reshape(deformed_columns(context, x, call[2], window, offset_groups),
                          {batch * offset_groups, channels / offset_groups, taps * positions});
  if (call.has(4)) {
    columns =
        multiply(context, columns, reshape(call[4], {batch * offset_groups, 1, taps * positions}));
  }
  const int64_t depth = channels / groups * taps;
  Value y = matmul(context, reshape(weights, {groups, filters / groups, depth}),
                   reshape(columns, {batch, groups, depth, positions}));
  if (call.has(3)) y = add(context, y, reshape(call[3], {groups, filters / groups, 1}));
  return reshape(y, shape);
}

}  // namespace

void add_deform_conv_kernels(KernelTable& table) { table.add("DeformConv", deform_conv); }

}  // namespace ulpine
