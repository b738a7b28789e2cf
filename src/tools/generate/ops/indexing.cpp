#include "tools/generate/step.h"

namespace ulpine::generation {
namespace {

DType index_type(Step& s) { return s.chance(0.75) ? DType::i64 : DType::i32; }

// A dynamic axis has at least one element.
Bounds places_in(Step& s, int64_t size) {
  const double count = std::max<int64_t>(size, 1);
  return {s.chance(0.5) ? -count : 0, count - 1};
}

void add_indices(Step& s, const Shape& shape, int64_t size) {
  const Bounds places = places_in(s, size);
  s.operand(index_type(s), shape, places);
}

int64_t set_optional_axis(Step& s) {
  const int64_t axis = s.axis();
  if (axis != 0 || s.chance(0.5)) s.set("axis", s.spelled(axis, s.x.rank()));
  return axis;
}

bool gather(Step& s) {
  const int64_t axis = set_optional_axis(s);
  Shape indices(s.one_of({0, 0, 1, 1, 1, 2}));
  for (int64_t& size : indices) size = s.between(s.builder.theme().empty ? 0 : 1, 4);
  add_indices(s, indices, s.x.shape[axis]);
  Shape shape = s.x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  return s.x.shape[axis] != 0 && s.moves_to(shape);
}

Shape cropped(Step& s, Shape shape) {
  for (int64_t& size : shape) size = size > 1 && s.chance(0.25) ? s.between(1, size) : size;
  return shape;
}

bool gather_elements(Step& s) {
  const int64_t axis = set_optional_axis(s);
  Shape shape = cropped(s, s.x.shape);
  shape[axis] = s.between(1, 4);
  add_indices(s, shape, s.x.shape[axis]);
  return s.x.shape[axis] != 0 && s.moves_to(shape);
}

bool gather_nd(Step& s) {
  const int64_t batch = s.chance(0.6) ? 0 : s.axis();
  const int64_t depth = s.between(1, s.x.rank() - batch);
  if (batch > 0) s.set("batch_dims", batch);
  Shape shape(s.x.shape.begin(), s.x.shape.begin() + batch);
  if (s.chance(0.8)) shape.push_back(s.between(1, 3));
  Shape places(most_elements(shape) * depth);
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const int64_t size = s.x.shape[batch + i % depth];
    places[i] = s.between(-size, size - 1);
  }
  Shape indices = shape;
  indices.push_back(depth);
  s.literal(Tensor::from_integers(DType::i64, indices, places));
  shape.insert(shape.end(), s.x.shape.begin() + batch + depth, s.x.shape.end());
  return s.moves_to(shape);
}

// Gives the reduction, or nothing if the updates replace.
std::string_view set_reduction(Step& s) {
  const bool implemented = s.builder.theme().rare_types || !has(kF16 | kBf16, s.x.dtype);
  if (s.opset < 16 || s.x.dtype == DType::boolean || !implemented || s.chance(0.4)) return {};
  const std::string_view reduction =
      s.opset >= 18 ? s.one_of({"add", "mul", "max", "min"}) : s.one_of({"add", "mul"});
  s.set("reduction", reduction);
  return reduction;
}

bool gives_scattered(Step& s, std::string_view reduction, const Shape& updates, int64_t count) {
  const Bounds update = s.operand(s.x.dtype, updates).bounds;
  Bounds bounds = hull(s.x.bounds, update);
  for (int64_t i = 0; i < count; ++i) {
    if (reduction == "add") bounds = hull(bounds, bounds + update);
    if (reduction == "mul") bounds = hull(bounds, bounds * update);
  }
  return s.gives(s.x.shape, bounds);
}

bool scatter_elements(Step& s) {
  const int64_t axis = set_optional_axis(s);
  const int64_t size = s.x.shape[axis];
  const std::string_view reduction = set_reduction(s);
  Shape shape = cropped(s, s.x.shape);
  const int64_t count = shape[axis] = s.between(1, std::min<int64_t>(size, 3));
  const int64_t inner = most_elements(std::span(shape).subspan(axis + 1));
  Shape places(most_elements(shape));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    // Without a reduction, the places along the axis must differ.
    const bool free = !reduction.empty() || i / inner % count == 0;
    places[i] = free ? s.below(size) : (places[i - inner] + 1) % size;
  }
  const Shape written = s.spelled(places, size);
  s.literal(Tensor::from_integers(index_type(s), shape, written));
  return gives_scattered(s, reduction, shape, count);
}

bool scatter_nd(Step& s) {
  const std::string_view reduction = set_reduction(s);
  const int64_t depth = s.between(1, s.x.rank());
  const int64_t slices = most_elements(std::span(s.x.shape).first(depth));
  const int64_t count = s.between(1, std::min<int64_t>(slices, 3));
  Shape places(count * depth);
  int64_t slice = s.below(slices);
  for (int64_t i = 0; i < count; ++i) {
    slice = reduction.empty() ? (slice + 1) % slices : s.below(slices);
    for (int64_t axis = depth - 1, rest = slice; axis >= 0; rest /= s.x.shape[axis--]) {
      places[i * depth + axis] = s.spelled(rest % s.x.shape[axis], s.x.shape[axis]);
    }
  }
  s.literal(Tensor::from_integers(DType::i64, {count, depth}, places));
  Shape updates(s.x.shape.begin() + depth - 1, s.x.shape.end());
  updates[0] = count;
  return gives_scattered(s, reduction, updates, count);
}

bool compress(Step& s) {
  const bool flat = s.chance(0.3);
  const int64_t axis = flat ? 0 : s.axis();
  if (!flat) s.set("axis", s.spelled(axis, s.x.rank()));
  Shape shape = flat ? Shape{most_elements(s.x.shape)} : s.x.shape;
  s.parameter(DType::boolean, {s.between(1, shape[axis])}, kUnit);
  shape[axis] = kUnknown;
  return s.moves_to(shape);
}

bool one_hot(Step& s) {
  const TypeSet types = (kF32 | kI64) & s.builder.dtypes();
  if (types == 0) return false;
  const int64_t depth = s.between(1, 5);
  const int64_t axis = s.between(0, s.x.rank());
  s.set("axis", s.spelled(axis, s.x.rank() + 1));
  s.scalar(DType::i64, depth);
  const Sketch& values = s.parameter(s.dtype(types), {2}, around_zero(4));
  Shape shape = s.x.shape;
  shape.push_back(depth);
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
  return s.gives(values.dtype, shape, values.bounds);
}

bool non_zero(Step& s) { return s.gives(DType::i64, {s.x.rank(), kUnknown}, {}); }

bool unique(Step& s) {
  Shape shape{kUnknown};
  if (s.chance(0.5)) {
    const int64_t axis = s.axis();
    s.set("axis", s.spelled(axis, s.x.rank()));
    shape = s.x.shape;
    shape[axis] = kUnknown;
  }
  if (s.chance(0.5)) s.set("sorted", int64_t{0});
  // Rounding could make computed floats equal.
  if ((is_float(s.x.dtype) && !s.x.is_source()) || !s.moves_to(shape)) return false;
  for (int64_t more = s.below(4); more > 0; --more) s.gives(DType::i64, {kUnknown}, {});
  return true;
}

bool shape_of(Step& s) {
  int64_t start = 0;
  int64_t end = s.x.rank();
  if (s.opset >= 15 && end > 0 && s.chance(0.5)) {
    start = s.axis();
    s.set("start", s.spelled(start, s.x.rank()));
    end = s.between(start + 1, end);
    s.set("end", end < s.x.rank() ? s.spelled(end, s.x.rank()) : end + s.below(3));
  }
  double most = 0;
  for (const int64_t size : s.x.shape) most = std::max<double>(most, at_most(size));
  return s.gives(DType::i64, {end - start}, {0, most});
}

bool count_of(Step& s) {
  return s.gives(DType::i64, {}, {0, static_cast<double>(most_elements(s.x.shape))});
}

bool eye(Step& s) {
  if (s.chance(0.6)) s.set("k", s.between(-3, 3));
  const DType dtype =
      s.chance(0.5) ? s.x.dtype : s.dtype((s.op.common & s.builder.dtypes()) | only(s.x.dtype));
  if (dtype != s.x.dtype) s.set("dtype", static_cast<int64_t>(dtype));
  return s.gives(dtype, s.x.shape, kUnit);
}

// These take only their type from the subject, and perhaps their shape.
bool constant(Step& s) {
  s.node.inputs.clear();
  const Bounds bounds = draw_bounds(s, s.x.dtype);
  const bool filled = s.op.name == "ConstantOfShape";
  if (filled) s.integers(s.x.shape);
  s.node.attributes["value"] = draw_tensor(s, s.x.dtype, filled ? Shape{1} : s.x.shape, bounds);
  return s.gives(s.x.shape, bounds);
}

bool range(Step& s) {
  s.node.inputs.clear();
  const double unit = is_float(s.x.dtype) ? 0.25 : 1;
  const double offset = s.x.dtype == DType::i64 && s.chance(0.2) ? 0x1p33 : 0;
  const double start = offset + unit * s.between(-8, 8);
  const int64_t stride = s.one_of({1, 1, 2, 3, -1, -2});
  const int64_t count = s.between(1, 8);
  const int64_t short_by = s.below(std::abs(stride)) * (stride > 0 ? 1 : -1);
  const double limit = start + unit * (stride * count - short_by);
  for (const double value : {start, limit, unit * stride}) s.scalar(s.x.dtype, value);
  return s.gives({count}, hull({start, start}, {limit, limit}));
}

constexpr Rule solid(bool (*build)(Step&)) { return {build, 1, kHighestRank, false, false}; }

constexpr Operator kIndexingOperators[] = {
    {"Gather", {gather, 1}, kPlain, kAny, 13, 4},
    {"GatherElements", {gather_elements, 1}, kPlain, kAny},
    {"GatherND", solid(gather_nd), kPlain, kAny},
    {"ScatterElements", solid(scatter_elements), kPlain, kAny},
    {"ScatterND", solid(scatter_nd), kPlain, kAny},
    {"Compress", solid(compress), kPlain, kPlain, 13, 1},
    {"OneHot", {one_hot, 1, 3}, kI64, kIntegers, 13, 3, nullptr, around_zero(8)},
    {"NonZero", {non_zero, 1}, kF32 | kLongs | kU8 | kBool, kAny, 13, 1},
    {"Unique", solid(unique), kF32 | kF64 | kI64 | kI8, kPlain, 13, 1},
    {"Shape", {shape_of}, kPlain, kAny, 13, 1},
    {"Size", {count_of}, kPlain & ~kF16, kAny, 13, 1},
    {"EyeLike", {eye, 2, 2}, kF32 | kF64 | kLongs, kAny, 13, 1},
    {"Constant", {constant, 0, 4, true, false}, kPlain, kAny, 13, 1},
    {"ConstantOfShape", {constant, 0, 4, true, false}, kPlain, kAny, 13, 1},
    {"Range", {range}, kF32 | kF64 | kLongs | kI16, kF32 | kF64 | kLongs | kI16, 13, 1},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace ulpine::generation
