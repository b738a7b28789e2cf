#include "reference/ops/spatial/convolution.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reference/engine/elementwise.h"
#include "reference/engine/movement.h"
#include "reference/engine/products.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"
#include "reference/ops/spatial/window.h"
#include "reference/simd/panels.h"

namespace ulpine {
namespace {

// A convolution as matrix products: the weights of a group, times columns gathered from the image.
struct Patches {
  int64_t groups;
  Shape output;    // spatial
  Tensor offsets;  // int32 [taps, positions]: where in a channel each tap reads; -1 for padding
  bool pointwise;  // each position reads itself, and nothing else
};

int64_t transposed_source(const WindowAxis& axis, int64_t position, int64_t tap) {
  const int64_t stretched = position + axis.pad_before - tap * axis.dilation;
  return stretched % axis.stride == 0 ? stretched / axis.stride : -1;
}

Patches plan_patches(const Window& window, int64_t groups, bool transposed) {
  const Shape kernel = kernel_extents(window);
  Patches patches{groups, output_extents(window)};
  const int64_t positions = element_count(patches.output);
  patches.offsets = Tensor(DType::i32, {element_count(kernel), positions});
  patches.pointwise = std::ranges::all_of(window, [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 &&
           axis.input == axis.output;
  });
  if (patches.offsets.size() == 0) return patches;

  Shape tap(window.size(), 0);
  auto* row = patches.offsets.data<int32_t>();
  std::vector<int32_t> line;
  do {
    // Grows axis by axis, in place and from the end.
    row[0] = 0;
    int64_t known = 1;
    for (size_t i = 0; i < window.size(); known *= window[i++].output) {
      const WindowAxis& axis = window[i];
      line.resize(axis.output);
      for (int64_t at = 0; at < axis.output; ++at) {
        const int64_t source =
            transposed ? transposed_source(axis, at, tap[i]) : axis.source(at, tap[i]);
        line[at] = source >= 0 && source < axis.input ? static_cast<int32_t>(source) : -1;
      }
      for (int64_t outer = known; outer-- > 0;) {
        const auto base = static_cast<int32_t>(row[outer] * axis.input);
        const bool padding = row[outer] < 0;
        std::ranges::transform(line, row + outer * axis.output, [=](int32_t source) {
          return padding || source < 0 ? -1 : base + source;
        });
      }
    }
    row += positions;
  } while (ulpine::advance(tap, kernel));
  return patches;
}

// A tile's columns run on from one image to the next. Calls visit(image, position, column, count).
template <typename Visit>
void for_each_image(const Tile& tile, int64_t positions, Visit visit) {
  for (int64_t column = 0; column < tile.columns;) {
    const int64_t position = (tile.column + column) % positions;
    const int64_t count = std::min(positions - position, tile.columns - column);
    visit((tile.column + column) / positions, position, column, count);
    column += count;
  }
}

template <typename T>
Tensor correlate(const Patches& patches, const Tensor& input, const Tensor& weights,
                 Arithmetic how) {
  const Tensor x = convert(input, how.dtype);
  const int64_t channels = x.shape()[1];
  const int64_t plane = extent(x.shape(), 2, x.rank());
  const int64_t taps = patches.offsets.shape()[0];
  const int64_t positions = patches.offsets.shape()[1];
  const int64_t filters = weights.shape()[0];
  const int64_t group_filters = filters / patches.groups;
  const int64_t group_channels = weights.shape()[1];
  const int64_t k = group_channels * taps;
  Shape shape = patches.output;
  shape.insert(shape.begin(), {x.shape()[0], filters});
  Tensor result(how.dtype, shape);

  TiledProduct<T> product{patches.groups, group_filters, x.shape()[0] * positions, k};
  product.left = [&](const Tile& tile, int64_t first, int64_t depth, T* scratch) {
    const int64_t filter = tile.batch * group_filters + tile.row;
    return matrix_panel(weights, filter * k + first, k, tile.rows, depth, scratch);
  };
  product.right = [&](const Tile& tile, int64_t first, int64_t depth, T* scratch) {
    Panel<T> panel{scratch, tile.columns};
    for_each_image(
        tile, positions, [&](int64_t image, int64_t position, int64_t column, int64_t count) {
          const T* from = x.data<T>() + (image * channels + tile.batch * group_channels) * plane;
          if (patches.pointwise && count == tile.columns) {
            panel = {from + first * plane + position, plane};
            return;
          }
          int64_t channel = first / taps;
          int64_t tap = first % taps;
          for (int64_t term = 0; term < depth; ++term) {
            gather_run(from + channel * plane,
                       patches.offsets.data<int32_t>() + tap * positions + position,
                       scratch + term * tile.columns + column, count);
            if (++tap == taps) {
              tap = 0;
              ++channel;
            }
          }
        });
    return panel;
  };
  const auto first_row = [&](const Tile& tile, int64_t image) {
    return result.data<T>() + (image * filters + tile.batch * group_filters + tile.row) * positions;
  };
  product.target = [&](const Tile& tile) {
    const int64_t position = tile.column % positions;
    if (position + tile.columns > positions) return Target<T>();
    return Target<T>{first_row(tile, tile.column / positions) + position, positions};
  };
  product.store = [&](const Tile& tile, const T* from) {
    for_each_image(
        tile, positions, [&](int64_t image, int64_t position, int64_t column, int64_t count) {
          T* to = first_row(tile, image);
          for (int64_t row = 0; row < tile.rows; ++row) {
            std::copy_n(from + row * tile.columns + column, count, to + row * positions + position);
          }
        });
  };
  product.run(how);
  return result;
}

Shape spatial_sizes(const Value& x) { return {x.shape().begin() + 2, x.shape().end()}; }

// Checks what Conv and ConvTranspose have in common, and gives the number of groups.
int64_t checked_groups(const Call& call, const Value& x, const Value& weights) {
  if (x.rank() < 3 || weights.rank() != x.rank()) {
    refuse("an image {} does not go with weights {}", describe(x.shape()),
           describe(weights.shape()));
  }
  if (call.ints_attribute("kernel_shape", spatial_sizes(weights)) != spatial_sizes(weights)) {
    refuse("kernel_shape does not match the weights {}", describe(weights.shape()));
  }
  const int64_t groups = call.int_attribute("group", 1);
  if (groups < 1 || weights.shape()[0] % groups != 0) {
    refuse("weights {} do not make {} groups", describe(weights.shape()), groups);
  }
  if (extent(x.shape(), 2, x.rank()) > INT32_MAX) {
    throw Unsupported("a channel has more than 2^31 elements");
  }
  return groups;
}

// `weights` is [filters, channels of a group, kernel...].
Value apply_filters(Context& context, const Patches& patches, const Value& x, const Value& weights,
                    const Value& bias) {
  if (x.shape()[1] % patches.groups != 0 || x.shape()[1] / patches.groups != weights.shape()[1]) {
    refuse("the image has {} channels, but the weights are for {} in each of {} groups",
           x.shape()[1], weights.shape()[1], patches.groups);
  }
  Shape per_filter(x.rank() - 1, 1);
  per_filter[0] = weights.shape()[0];
  const Bilinear map{extent(weights.shape(), 1, weights.rank()),
                     [&](const Tensor& image, const Tensor& filters, Arithmetic how) {
                       return how.dtype == DType::f64
                                  ? correlate<double>(patches, image, filters, how)
                                  : correlate<float>(patches, image, filters, how);
                     }};
  return sum_of_products(context, map, x, weights,
                         bias.lanes.empty() ? bias : reshape(bias, per_filter));
}

// The sum of the finite squares in each plane of `x`, which is [n, c, spatial...].
std::vector<double> squares_by_plane(const Value& x) {
  std::vector<double> sums(x.shape()[0] * x.shape()[1]);
  std::vector<double> plane(extent(x.shape(), 2, x.rank()));
  for (size_t i = 0; i < sums.size(); ++i) {
    x.reference().read(static_cast<int64_t>(i * plane.size()), std::span(plane));
    for (const double each : plane) sums[i] += std::isfinite(each) ? each * each : 0;
  }
  return sums;
}

// Winograd and FFT transform whole tiles, so each result errs at the size of its neighbours. They
// also multiply elements that never meet, as in a weight's gradient between two sparse images.
Value with_transform_noise(Context& context, const Value& x, const Value& weights, const Value& y) {
  // In units of the accumulator. NNPACK's tiles of 8 by 8, the largest in use, err by this at a
  // corner.
  constexpr double kTransformError = 64;
  if (context.shadows == 0 || y.size() == 0 || x.size() == 0) return y;
  Shape planes(y.rank(), 1);
  std::copy_n(y.shape().begin(), 2, planes.begin());
  const auto area = [](const Value& v) {
    return static_cast<double>(extent(v.shape(), 2, v.rank()));
  };
  const std::vector<double> of_x = squares_by_plane(x);
  const std::vector<double> of_weights = squares_by_plane(weights);
  const std::vector<double> of_y = squares_by_plane(y);
  const int64_t filters = planes[1];
  const int64_t channels = weights.shape()[1];
  const int64_t group_filters = filters / (x.shape()[1] / channels);
  const Format format = context.format(y.dtype);
  const Tensor sigma(DType::f64, planes);
  for (int64_t i = 0; i < sigma.size(); ++i) {
    const int64_t filter = i % filters;
    const auto image =
        of_x.begin() + i / filters * x.shape()[1] + filter / group_filters * channels;
    const double products =
        std::inner_product(image, image + channels, of_weights.begin() + filter * channels, 0.0);
    sigma.data<double>()[i] = kTransformError * format.accumulator / format.unit *
                              std::sqrt(std::max(of_y[i] / area(y), products / area(x)));
  }
  return add_noise(context, y, Value(sigma));
}

// A transposed axis's length under SAME without output_shape. `full` is its length uncropped.
int64_t same_length(const Call& call, const WindowAxis& axis, int64_t full) {
  const int64_t by_text = axis.input * axis.stride;
  // Shape inference never pads by less than nothing, and adds output_padding afterwards.
  const int64_t inferred = full - std::max<int64_t>(axis.span() - axis.stride, 0);
  // The first version's text has the output "match the input".
  return choose<int64_t>(
      call, "the length for SAME is",
      {"input times stride", "no more than the kernel reaches", "shape inference's", "the input's"},
      {by_text, std::min(by_text, full), inferred, call.opset < 11 ? axis.input : by_text});
}

// How much of `excess`, the length beyond what is wanted, is cut from the start.
int64_t leading_crop(const Call& call, int64_t excess, bool upper) {
  const auto share = [&](int64_t half) {
    const int64_t usual = upper ? half : excess - half;
    // Before opset 11 the formula puts the odd unit at one end, and auto_pad's text at the other.
    return call.opset < 11 ? choose<int64_t>(call, "an odd unit of padding goes",
                                             {"as in later opsets", "to the other end"},
                                             {usual, excess - usual})
                           : usual;
  };
  if (excess >= 0) return share(excess / 2);
  // Pads may not be negative, yet the formula's are. Backends add all that is missing at the end,
  // or follow the formula, whose division may round either way.
  const size_t reading =
      ask(call, "negative padding",
          {"adds zeros at the end", "is split, rounding down", "is split, rounding up"});
  return reading == 0 ? 0 : share(reading == 1 ? (excess - 1) / 2 : excess / 2);
}

Window transposed_window(const Call& call, const Shape& input, const Shape& kernel) {
  const size_t rank = input.size();
  const auto per_axis = [&](const char* name, size_t count, int64_t otherwise, int64_t least) {
    const Shape values = call.ints_attribute(name, Shape(count, otherwise));
    const auto outside = [&](int64_t value) { return value < least || value > INT32_MAX; };
    if (values.size() != count || std::ranges::any_of(values, outside)) {
      refuse("{} is {}, for {} spatial axes", name, describe(values), rank);
    }
    return values;
  };
  const Shape strides = per_axis("strides", rank, 1, 1);
  const Shape dilations = per_axis("dilations", rank, 1, 1);
  const Shape pads = per_axis("pads", 2 * rank, 0, 0);
  const Shape extra = per_axis("output_padding", rank, 0, 0);
  const std::string auto_pad = call.string_attribute("auto_pad", "NOTSET");
  const Shape wanted = call.ints_attribute("output_shape");
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2) {
    refuse("output_shape is {}, for {} spatial axes", describe(wanted), rank);
  }

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t full =
        strides[i] * (input[i] - 1) + extra[i] + (kernel[i] - 1) * dilations[i] + 1;
    WindowAxis axis{input[i],      full - pads[i] - pads[rank + i],
                    kernel[i],     strides[i],
                    dilations[i],  pads[i],
                    pads[rank + i]};
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      axis.output =
          wanted.empty() ? same_length(call, axis, full) : wanted[wanted.size() - rank + i];
      axis.pad_before =
          leading_crop(call, full - std::max<int64_t>(axis.output, 0), auto_pad == "SAME_UPPER");
    }
    if (axis.output < 0)
      refuse("the output would have {} entries along axis {}", axis.output, i + 2);
    window.push_back(axis);
  }
  return window;
}

Value convolve_transposed(Call& call) {
  const Value& x = call[0];
  const Value& weights = call[1];
  const int64_t groups = checked_groups(call, x, weights);
  const Shape kernel = spatial_sizes(weights);
  const int64_t group_channels = weights.shape()[0] / groups;
  const Value grouped =
      reshape(weights, {groups, group_channels, weights.shape()[1], element_count(kernel)});
  Shape by_filter = kernel;
  by_filter.insert(by_filter.begin(), {groups * weights.shape()[1], group_channels});
  const Value filters = reshape(transpose(grouped, std::array<int64_t, 4>{0, 2, 1, 3}), by_filter);
  const Patches patches =
      plan_patches(transposed_window(call, spatial_sizes(x), kernel), groups, true);
  return apply_filters(call.context, patches, x, filters, call.has(2) ? call[2] : Value());
}

}  // namespace

Value convolve(Call& call, const Value& x, const Value& weights, const Value& bias) {
  const int64_t groups = checked_groups(call, x, weights);
  const Window window = sliding_window(call, spatial_sizes(x), spatial_sizes(weights));
  return apply_filters(call.context, plan_patches(window, groups, false), x, weights, bias);
}

void add_convolution_kernels(KernelTable& table) {
  table.add("Conv", [](Call& call) {
    const Value y = convolve(call, call[0], call[1], call.has(2) ? call[2] : Value());
    const bool transforms = call.context.leeway.allows(kIndirectConvolution) &&
                            element_count(spatial_sizes(call[1])) > 1;
    return transforms ? with_transform_noise(call.context, call[0], call[1], y) : y;
  });
  table.add("ConvTranspose", convolve_transposed);
}

}  // namespace ulpine
