#include <limits>

#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

// Spreads the prime factors of `count` over the sizes.
void spread_factors(Step& s, int64_t count, std::span<int64_t> sizes) {
  for (int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) s.pick(sizes) *= factor;
  }
}

bool reshape(Step& s) {
  // The leading sizes stay, so that dynamic ones can be written as 0.
  int64_t kept = s.chance(0.5) ? 0 : s.between(0, s.x.rank());
  while (!is_fixed(std::span(s.x.shape).subspan(kept))) ++kept;
  const int64_t count = most_elements(std::span(s.x.shape).subspan(kept));
  Shape shape(s.x.shape.begin(), s.x.shape.begin() + kept);
  shape.resize(kept + s.between(count == 1 ? 0 : 1, std::max<int64_t>(1, 4 - kept)), 1);
  const std::span<int64_t> rest = std::span(shape).subspan(kept);
  if (count == 0) s.pick(rest) = 0;
  if (count > 1) spread_factors(s, count, rest);

  Shape written = shape;
  if (most_elements(shape) == 0) {
    if (s.opset < 14 || !is_fixed(shape)) return false;
    s.set("allowzero", 1);
  } else {
    for (int64_t i = 0; i < kept; ++i) written[i] = shape[i] < 0 || s.chance(0.4) ? 0 : shape[i];
    if (!written.empty() && s.chance(0.4)) s.pick(written) = -1;
  }
  s.integers(written);
  return s.moves_to(shape);
}

bool flatten(Step& s) {
  const int64_t axis = s.between(0, s.x.rank());
  s.set("axis", axis < s.x.rank() ? s.spelled(axis, s.x.rank()) : axis);
  const std::span<const int64_t> sizes = s.x.shape;
  return s.moves_to({product_of(sizes.first(axis)), product_of(sizes.subspan(axis))});
}

bool squeeze(Step& s) {
  const bool all = is_fixed(s.x.shape) && s.chance(0.25);
  Shape axes;
  Shape shape;
  for (int64_t axis = 0; axis < s.x.rank(); ++axis) {
    if (s.x.shape[axis] == 1 && (all || s.chance(0.8))) {
      axes.push_back(s.spelled(axis, s.x.rank()));
    } else {
      shape.push_back(s.x.shape[axis]);
    }
  }
  if (!all) s.integers(axes);
  return (all || !axes.empty()) && s.moves_to(shape);
}

bool unsqueeze(Step& s) {
  const int64_t rank = s.x.rank() + s.one_of({1, 1, 2});
  Shape axes = s.permutation(rank);
  axes.resize(rank - s.x.rank());
  s.integers(s.spelled(axes, rank));
  std::ranges::sort(axes);
  Shape shape = s.x.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return s.moves_to(shape);
}

bool transpose(Step& s) {
  Shape shape(s.x.shape.rbegin(), s.x.shape.rend());
  if (s.chance(0.9)) {
    const Shape order = s.permutation(s.x.rank());
    for (int64_t i = 0; i < s.x.rank(); ++i) shape[i] = s.x.shape[order[i]];
    s.set("perm", order);
  }
  return s.moves_to(shape);
}

bool expand(Step& s) {
  Shape target = s.x.shape;
  if (s.chance(0.4)) target.insert(target.begin(), 1);
  for (int64_t& size : target) {
    size = size == 1 ? s.between(1, 4) : size < 0 || s.chance(0.3) ? 1 : size;
  }
  if (!target.empty() && s.chance(0.15)) target.erase(target.begin());
  s.integers(target);
  return s.moves_to(*broadcast(s.x.shape, target));
}

bool tile(Step& s) {
  Shape repeats;
  Shape shape = s.x.shape;
  for (int64_t& size : shape) {
    repeats.push_back(size < 0 ? 1 : s.one_of({1, 1, 2, 3}));
    size *= repeats.back();
  }
  s.integers(repeats);
  return s.moves_to(shape);
}

bool concat(Step& s) {
  const int64_t axis = s.axis();
  s.set("axis", s.spelled(axis, s.x.rank()));
  Shape shape = s.x.shape;
  Bounds bounds = s.x.bounds;
  for (int others = s.one_of({0, 1, 1, 1, 1, 2, 3}); others > 0; --others) {
    Shape part = s.x.shape;
    if (s.chance(0.5)) part[axis] = s.between(s.builder.theme().empty ? 0 : 1, 3);
    bounds = hull(bounds, s.operand(s.x.dtype, part).bounds);
    shape[axis] = shape[axis] < 0 || part[axis] < 0 ? kUnknown : shape[axis] + part[axis];
  }
  if (s.node.inputs.size() > 1 && s.chance(0.4)) s.swap_operands();
  return s.gives(shape, bounds);
}

bool split(Step& s) {
  const int64_t axis = s.axis();
  const int64_t size = s.x.shape[axis];
  if (size < 2) return false;
  s.set("axis", s.spelled(axis, s.x.rank()));
  const int64_t count = s.between(2, std::min<int64_t>(size, 3));
  Shape parts(count, (size + count - 1) / count);
  parts.back() = size - parts[0] * (count - 1);
  if (s.chance(0.5) || parts.back() <= 0 || (s.opset < 18 && size % count != 0)) {
    const int64_t least = s.builder.theme().empty ? 0 : 1;
    parts.assign(count, least);
    for (int64_t left = size - count * least; left > 0; --left) ++s.pick(parts);
    s.integers(parts);
  } else if (s.opset >= 18) {
    s.set("num_outputs", count);
  }
  Shape shape = s.x.shape;
  return std::ranges::all_of(parts, [&](int64_t part) {
    shape[axis] = part;
    return s.moves_to(shape);
  });
}

bool slice(Step& s) {
  const DType dtype = s.chance(0.85) ? DType::i64 : DType::i32;
  const int64_t far = dtype == DType::i64 && s.chance(0.7) ? std::numeric_limits<int64_t>::max()
                                                           : std::numeric_limits<int32_t>::max();
  const Shape axes = s.some_axes();
  const bool stepped = s.chance(0.6);
  Shape shape = s.x.shape;
  Shape starts;
  Shape ends;
  Shape steps;
  for (const int64_t axis : axes) {
    const int64_t size = shape[axis];
    if (size <= 0) {
      starts.push_back(0);
      ends.push_back(far);
      steps.push_back(1);
      continue;
    }
    const int64_t step = stepped ? s.one_of({1, 1, 2, 3, -1, -1, -2}) : 1;
    const int64_t first = s.chance(0.4) ? (step > 0 ? 0 : size - 1) : s.below(size);
    const int64_t room = step > 0 ? size - first : first + 1;
    const int64_t span = s.chance(0.4) ? room : s.between(s.builder.theme().empty ? 0 : 1, room);
    const int64_t end = step > 0 ? first + span : first - span;
    const int64_t beyond = s.chance(0.5) ? far : size + s.between(0, 2);
    starts.push_back(step < 0 && first == size - 1 && s.chance(0.3) ? beyond
                                                                    : s.spelled(first, size));
    ends.push_back(end == size ? beyond : end < 0 ? -beyond - 1 : s.spelled(end, size));
    steps.push_back(step);
    shape[axis] = (span + std::abs(step) - 1) / std::abs(step);
  }
  s.integers(starts, dtype);
  s.integers(ends, dtype);
  const bool leading = std::ranges::is_sorted(axes) && axes.back() + 1 == std::ssize(axes);
  if (!leading || s.chance(0.5)) {
    s.integers(s.spelled(axes, s.x.rank()), dtype);
  } else if (stepped) {
    s.omit();
  }
  if (stepped) s.integers(steps, dtype);
  return s.moves_to(shape);
}

bool pad(Step& s) {
  const std::string_view mode =
      s.one_of({"constant", "constant", "reflect", "edge", s.opset >= 19 ? "wrap" : "constant"});
  const bool constant = mode == "constant";
  if (!constant || s.chance(0.3)) s.set("mode", mode);
  const bool listed = s.opset >= 18 && s.chance(0.3);
  Shape axes = listed ? s.some_axes() : s.permutation(s.x.rank());
  if (!listed) std::ranges::sort(axes);
  const bool spatial_only = s.x.rank() > 2 && s.chance(0.5);
  Shape shape = s.x.shape;
  Shape pads(2 * axes.size(), 0);
  for (size_t i = 0; i < pads.size(); ++i) {
    const int64_t axis = axes[i % axes.size()];
    const int64_t size = s.x.shape[axis];
    if (size < (constant ? 0 : 1) || (spatial_only && axis < 2)) continue;
    pads[i] = s.one_of({0, 0, 1, 1, 2, 3});
    if (mode == "reflect" && (size == 1 || s.chance(0.9))) pads[i] = std::min(pads[i], size - 1);
    if (constant && size > 2 && s.chance(0.08)) pads[i] = -1;
    shape[axis] += pads[i];
  }
  s.integers(pads);
  Bounds bounds = constant ? with_zero(s.x.bounds) : s.x.bounds;
  if (constant && s.chance(0.5)) {
    bounds = hull(bounds, s.parameter(s.x.dtype, {}, around_zero(3)).bounds);
  } else if (listed) {
    s.omit();
  }
  if (listed) s.integers(s.spelled(axes, s.x.rank()));
  return s.gives(shape, bounds);
}

bool crop_or_pad(Step& s) {
  const Shape axes = s.some_axes();
  Shape shape = s.x.shape;
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis] = s.between(1, 6));
  s.integers(sizes);
  s.set("axes", s.spelled(axes, s.x.rank()));
  return s.gives(shape, with_zero(s.x.bounds));
}

bool triangle(Step& s) {
  if (s.chance(0.7)) s.scalar(DType::i64, s.between(-4, 4));
  if (s.chance(0.5)) s.set("upper", int64_t{0});
  return s.gives(s.x.shape, with_zero(s.x.bounds));
}

bool move_blocks(Step& s) {
  const int64_t block = s.one_of({1, 2, 2, 2, 2, 2, 3});
  const Shape& in = s.x.shape;
  if (!is_fixed(std::span(in).subspan(1))) return false;
  s.set("blocksize", block);
  if (s.op.name == "SpaceToDepth") {
    return in[2] % block == 0 && in[3] % block == 0 &&
           s.moves_to({in[0], in[1] * block * block, in[2] / block, in[3] / block});
  }
  if (s.chance(0.5)) s.set("mode", "CRD");
  return in[1] % (block * block) == 0 &&
         s.moves_to({in[0], in[1] / (block * block), in[2] * block, in[3] * block});
}

bool reverse_sequence(Step& s) {
  const int64_t time = s.below(2);
  if (s.x.shape[time] < 1) return false;
  s.set("time_axis", time);
  s.set("batch_axis", 1 - time);
  s.parameter(DType::i64, {s.x.shape[1 - time]}, {1, static_cast<double>(s.x.shape[time])});
  return s.moves_to(s.x.shape);
}

constexpr TypeSet kNoHalves = kPlain & ~kF16;

constexpr Operator kMovementOperators[] = {
    {"Reshape", {reshape}, kAny, kAny, 13, 6},
    {"Flatten", {flatten}, kAny, kAny},
    {"Squeeze", {squeeze}, kAny, kAny, 13, 3},
    {"Unsqueeze", {unsqueeze, 0, 4}, kAny, kAny, 13, 3},
    {"Transpose", {transpose, 1}, kAny, kAny, 13, 8},
    {"Expand", {expand}, kPlain, kAny},
    {"Tile", {tile, 1}, kNoHalves, kAny},
    {"Concat", {concat, 1}, kAny, kAny, 13, 3},
    {"Split", {split, 1}, kPlain, kAny},
    {"Slice", {slice, 1}, kPlain, kAny, 13, 4},
    {"Pad", {pad, 1}, kPlain & ~kShorts, kAny, 13, 4},
    {"CenterCropPad", {crop_or_pad, 1, 4, false}, kUsual, kAny, 18, 1},
    {"Trilu", {triangle, 2}, kReal | kI64 | kBool, kAny, 14, 1},
    {"DepthToSpace", {move_blocks, 4, 4}, kReal | kU8, kAny, 13, 3},
    {"SpaceToDepth", {move_blocks, 4, 4}, kReal, kAny, 13, 3},
    {"ReverseSequence", {reverse_sequence, 2}, kPlain, kPlain, 13, 1},
};

}  // namespace

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace ulpine::generation
