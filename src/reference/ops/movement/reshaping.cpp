// Operators that give all of their operand's elements, in another shape or order.

#include <algorithm>

#include "reference/engine/movement.h"
#include "reference/engine/reading.h"
#include "reference/engine/shapes.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

Value identity(Call& call) {
  if (call.inputs.empty()) refuse("it has no operand");
  return call.inputs[0];
}

Value reshape_node(Call& call) {
  const Value& x = call[0];
  const Shape asked = call.integers(1);
  const auto misfit = [&] {
    refuse("the shape {} cannot become {}", describe(x.shape()), describe(asked));
  };
  Shape shape = asked;
  const bool copies_zeros = !call.flag("allowzero");
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 0 || !copies_zeros) continue;
    if (i >= x.shape().size()) misfit();
    shape[i] = x.shape()[i];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (std::ranges::min(shape) <= 0) misfit();
    *open = x.size() / element_count(shape);
  }
  if (element_count(shape) != x.size()) misfit();
  return reshape(x, shape);
}

Value flatten(Call& call) {
  const Value& x = call[0];
  int64_t axis = call.int_attribute("axis", 1);
  if (axis != x.rank()) axis = resolve_axis(axis, x.rank());
  return reshape(x, {extent(x.shape(), 0, axis), extent(x.shape(), axis, x.rank())});
}

Value squeeze(Call& call) {
  Shape shape = call[0].shape();
  int64_t dropped = 1;
  auto axes = call.list("axes", 1);
  // The text does not say whether an empty list counts as none given.
  if (axes && axes->empty() && ask(call, "an empty list of axes squeezes", {"none", "all"}) == 1)
    axes.reset();
  if (axes) {
    dropped = -1;
    for (const int64_t axis : resolve_axes(*axes, call[0].rank())) {
      if (shape[axis] != 1) refuse("axis {} has size {}, not 1", axis, shape[axis]);
      shape[axis] = dropped;
    }
  }
  std::erase(shape, dropped);
  return reshape(call[0], shape);
}

Value unsqueeze(Call& call) {
  const auto axes = call.list("axes", 1);
  if (!axes) refuse("it has no axes");
  Shape shape(call[0].rank() + axes->size());
  for (const int64_t axis : resolve_axes(*axes, std::ssize(shape))) shape[axis] = 1;
  auto kept = call[0].shape().begin();
  for (int64_t& dim : shape) {
    if (dim == 0) dim = *kept++;
  }
  return reshape(call[0], shape);
}

Value transpose_node(Call& call) {
  const int64_t rank = call[0].rank();
  std::vector<int64_t> reversed = axis_range(0, rank);
  std::ranges::reverse(reversed);
  const std::vector<int64_t> order = call.ints_attribute("perm", reversed);
  if (std::ssize(order) != rank) refuse("{} does not permute {} axes", describe(order), rank);
  return transpose(call[0], resolve_axes(order, rank));
}

Value expand(Call& call) {
  return broadcast_to(call[0], broadcast_shapes(call[0].shape(), call.integers(1)));
}

Value tile(Call& call) {
  const Value& x = call[0];
  const std::vector<int64_t> repeats = call.integers(1);
  if (std::ssize(repeats) != x.rank()) {
    refuse("{} repeats do not fit the shape {}", describe(repeats), describe(x.shape()));
  }
  Shape once, repeated, merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    once.insert(once.end(), {1, x.shape()[axis]});
    repeated.insert(repeated.end(), {repeats[axis], x.shape()[axis]});
    merged.push_back(element_count(std::span(repeated).last(2)));
  }
  return reshape(broadcast_to(reshape(x, once), repeated), merged);
}

struct BlockedImage {
  int64_t size, batch, channels, height, width;
};

BlockedImage blocks_of(const Call& call) {
  const Shape& shape = call[0].shape();
  const int64_t size = call.required<int64_t>("blocksize");
  if (shape.size() != 4) refuse("it needs four axes, not the shape {}", describe(shape));
  if (size < 1) refuse("its block size is {}", size);
  return {size, shape[0], shape[1], shape[2], shape[3]};
}

Value depth_to_space(Call& call) {
  const auto [b, n, c, h, w] = blocks_of(call);
  const std::string mode = call.string_attribute("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") refuse("\"{}\" is not a mode", mode);
  const int64_t depth = c / b / b;
  if (depth * b * b != c) refuse("{} channels do not fill blocks of {} by {}", c, b, b);
  const Value blocks =
      mode == "DCR" ? transpose(reshape(call[0], {n, b, b, depth, h, w}), Shape{0, 3, 4, 1, 5, 2})
                    : transpose(reshape(call[0], {n, depth, b, b, h, w}), Shape{0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, depth, h * b, w * b});
}

Value space_to_depth(Call& call) {
  const auto [b, n, c, h, w] = blocks_of(call);
  if (h % b != 0 || w % b != 0) refuse("blocks of {} do not tile {} by {}", b, h, w);
  const std::string mode = call.string_attribute("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") refuse("\"{}\" is not a mode", mode);
  const Value blocks = transpose(reshape(call[0], {n, c, h / b, b, w / b, b}),
                                 mode == "DCR" ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4});
  return reshape(blocks, {n, c * b * b, h / b, w / b});
}

Values dropout(Call& call) {
  const Value& x = call[0];
  const bool training = call.has(2) && call.integer(2) != 0;
  const bool random = training && (!call.has(1) || call.doubles(1) != std::vector{0.0});
  Values results{random ? with_doubt(x, kRandom) : x};
  if (!call.wants(1)) return results;

  const Tensor one =
      Tensor::from_integers(call.opset < 10 ? x.dtype : DType::boolean, {}, Shape{1});
  const Value mask(broadcast_to(one, x.shape()));
  if (call.opset < 12) {  // which is the first to say what the mask is outside training
    results.push_back(with_doubt(mask, kUnspecified));
  } else {
    results.push_back(random ? with_doubt(mask, kRandom) : mask);
  }
  return results;
}

}  // namespace

void add_reshaping_kernels(KernelTable& table) {
  table.add("Identity", identity);
  table.add("Reshape", reshape_node);
  table.add("Flatten", flatten);
  table.add("Squeeze", squeeze);
  table.add("Unsqueeze", unsqueeze);
  table.add("Transpose", transpose_node);
  table.add("Expand", expand);
  table.add("Tile", tile);
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
  table.add_multi("Dropout", dropout);
}

}  // namespace ulpine
