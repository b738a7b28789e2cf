// Tensors made from attributes, shapes and a few scalars.

#include <algorithm>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/ops/families.h"
#include "reference/ops/movement/ordering.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {
namespace {

Value integer_list(std::span<const int64_t> values) {
  return Value(Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
}

Value float_list(std::span<const float> values) {
  const Tensor list(DType::f32, {std::ssize(values)});
  std::ranges::copy(values, list.data<float>());
  return Value(list);
}

Value constant_node(Call& call) {
  const Node& node = call.node;
  if (const auto* dense = node.find<Tensor>("value")) return Value(*dense);
  if (const auto* sparse = node.find<Tensor>("sparse_value")) return Value(*sparse);
  if (const auto* one = node.find<int64_t>("value_int")) return reshape(integer_list({one, 1}), {});
  if (const auto* one = node.find<float>("value_float")) return reshape(float_list({one, 1}), {});
  if (const auto* list = node.find<std::vector<int64_t>>("value_ints")) return integer_list(*list);
  if (const auto* list = node.find<std::vector<float>>("value_floats")) return float_list(*list);
  if (node.attributes.contains("value_string") || node.attributes.contains("value_strings")) {
    throw Unsupported("ulpine has no string tensors");
  }
  refuse("it has no value");
}

Value constant_of_shape(Call& call) {
  const auto* given = call.node.find<Tensor>("value");
  const Tensor value = given != nullptr ? *given : Tensor::zeros(DType::f32, {});
  if (value.size() != 1) refuse("its value must be one element, not {}", describe(value));
  return Value(broadcast_to(value.reshaped({}), call.integers(0)));
}

Value shape_of(Call& call) {
  const int64_t rank = call[0].rank();
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t axis = call.int_attribute(name, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t first = bound("start", 0);
  const int64_t last = std::max(first, bound("end", rank));
  return integer_list(std::span(call[0].shape()).subspan(first, last - first));
}

Value size(Call& call) { return reshape(integer_list(Shape{call[0].size()}), {}); }

Value eye_like(Call& call) {
  const Shape& shape = call[0].shape();
  if (shape.size() != 2) refuse("it needs a matrix, not the shape {}", describe(shape));
  const int64_t diagonal = call.int_attribute("k", 0);
  const Tensor eye =
      index_table(shape, [&](int64_t i) { return i % shape[1] - i / shape[1] == diagonal; });
  return Value(convert(eye, call.dtype_attribute("dtype", call[0].dtype)));
}

constexpr double kLongestRange = 0x1p56;

Value integer_range(Call& call) {
  const Wide start = call.integer(0);
  const Wide distance = call.integer(1) - start;
  const Wide delta = call.integer(2);
  const Wide count = std::max<Wide>(0, (distance + delta - (delta > 0 ? 1 : -1)) / delta);
  if (static_cast<double>(count) > kLongestRange) refuse("its range has too many elements");
  const Tensor values = index_table({static_cast<int64_t>(count)}, [&](int64_t i) {
    return static_cast<int64_t>(start + i * delta);
  });
  return Value(convert(values, call[0].dtype));
}

// The number of elements. Backends work it out in the operands' type, or in a wider one.
int64_t float_range_length(Call& call) {
  const auto number = [&](size_t i) { return call[i].reference().double_at(0); };
  const auto reach = [&](size_t i) { return kReach * spread_of(call[i]).double_at(0); };
  const auto stored = [&](double x) { return round_to(x, call[0].dtype); };
  const auto length = [](double steps) { return std::max(std::ceil(steps), 0.0); };
  const double distance = number(1) - number(0);
  const double delta = number(2);
  const double count = length(distance / delta);
  if (!(count <= kLongestRange)) {
    refuse("a range from {} to {} in steps of {} has no end", number(0), number(1), delta);
  }
  const double play = (reach(0) + reach(1) + reach(2) * count) / std::abs(delta);
  for (const double steps : {distance / delta - play, distance / delta + play,
                             stored(distance) / delta, stored(stored(distance) / delta)}) {
    call.path_uncertain |= length(steps) != count;
  }
  for (size_t i = 0; i < 3; ++i) call.path_uncertain |= static_cast<bool>(order_doubts(call[i]));
  return static_cast<int64_t>(count);
}

// The text of the specification multiplies, but its function body adds `delta` again and again,
// and those roundings can all fall the same way.
Value float_range(Call& call) {
  const DType dtype = call[0].dtype;
  const Tensor steps = index_table({float_range_length(call)}, [](int64_t i) { return i; });
  const double start = call[0].reference().double_at(0);
  const double delta = call[2].reference().double_at(0);
  const auto stays_exact = [&](int64_t i) {
    const double offset = static_cast<double>(i) * delta;
    const double value = start + offset;
    return round_to(offset, dtype) == offset && round_to(value, dtype) == value &&
           (dtype != DType::f64 ||
            (round_to(value, DType::f32) == value && value - start == offset));
  };
  int64_t exact = 0;
  if (!call[0].noisy() && !call[2].noisy()) {
    while (exact < steps.size() && stays_exact(exact)) ++exact;
  }
  const auto noise = [&](Noise& n) {
    const Block& step = n.x[1].value;
    const Block size = max(n.x[0].magnitude(), n.y.magnitude());
    n.sigma = select(step < static_cast<double>(exact), 0, size * (1 + step / 4));
    n.shared = *n.sigma / 2;
  };
  return elementwise(
      call.context, dtype, {reshape(call[0], {}), Value(steps), reshape(call[2], {})},
      {.value = [](std::span<const Block> x) { return x[0] + x[1] * x[2]; }, .noise = noise});
}

Value range(Call& call) {
  for (size_t i = 0; i < 3; ++i) {
    if (call[i].size() != 1)
      refuse("it needs scalars, not the shape {}", describe(call[i].shape()));
    require_same_type(call[0], call[i]);
  }
  if (call[2].reference().double_at(0) == 0) refuse("its step is zero");
  return is_float(call[0].dtype) ? float_range(call) : integer_range(call);
}

}  // namespace

void add_constant_kernels(KernelTable& table) {
  table.add("Constant", constant_node);
  table.add("ConstantOfShape", constant_of_shape);
  table.add("Shape", shape_of);
  table.add("Size", size);
  table.add("EyeLike", eye_like);
  table.add("Range", range);
}

}  // namespace ulpine
