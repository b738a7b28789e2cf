#include "tools/generate/step.h"

#include <algorithm>
#include <ranges>

namespace ulpine::generation {
namespace {

constexpr int64_t kLargestResult = 1024;  // elements

// The latest that fits, though not always.
template <typename Fits>
Sketch* find_value(Step& s, DType dtype, Bounds bounds, const Fits& fits) {
  for (Sketch& value : std::views::reverse(s.builder.values())) {
    if (value.offered && value.dtype == dtype && value.bounds.within(bounds) && fits(value.shape) &&
        s.chance(&value == &s.x ? 0.1 : 0.6)) {
      return &value;
    }
  }
  return nullptr;
}

}  // namespace

Step::Step(Dice dice, Builder& owner, const Operator& definition, Sketch& subject)
    : Dice(dice), builder(owner), op(definition), x(subject), opset(owner.theme().opset) {
  node.op = op.name;
  node.inputs.push_back(x.name);
}

Shape Step::spelled(Shape axes, int64_t rank) {
  for (int64_t& place : axes) place = spelled(place, rank);
  return axes;
}

Shape Step::some_axes() {
  Shape axes = permutation(x.rank());
  axes.resize(chance(0.5) ? 1 : between(1, x.rank()));
  if (chance(0.6)) std::ranges::sort(axes);
  return axes;
}

Shape Step::narrowed(Shape shape) {
  if (chance(0.3)) return shape;
  if (chance(0.25)) return Shape(chance(0.6) ? 0 : between(0, std::ssize(shape)), 1);
  if (chance(0.6)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  for (int64_t& size : shape) size = chance(0.35) ? 1 : size;
  return shape;
}

Sketch& Step::append(Sketch& value) {
  node.inputs.push_back(value.name);
  return value;
}

Sketch& Step::source(DType dtype, Shape shape, Bounds bounds, double weight_share) {
  if (bounds.magnitude() >= kUnbounded.high) bounds = draw_bounds(*this, dtype);
  const bool weight = is_fixed(shape) && chance(weight_share);
  return append(builder.add({.dtype = dtype,
                             .shape = std::move(shape),
                             .bounds = overlap(bounds, limits_of(dtype)),
                             .role = weight ? Sketch::Role::weight : Sketch::Role::input}));
}

Sketch& Step::operand(DType dtype, Shape shape, Bounds bounds) {
  Sketch* found = find_value(*this, dtype, bounds, [&](const Shape& own) { return own == shape; });
  return found != nullptr ? append(*found) : source(dtype, std::move(shape), bounds, 0.55);
}

Sketch& Step::partner(DType dtype, const Shape& shape, Bounds bounds) {
  if (chance(0.5)) {
    const auto fits = [&](const Shape& own) { return broadcast(own, shape).has_value(); };
    if (Sketch* found = find_value(*this, dtype, bounds, fits)) return append(*found);
  }
  Shape wider = shape;
  if (wider.size() < 4 && chance(0.12)) wider.insert(wider.begin(), 1);
  for (int64_t& size : wider) size = size == 1 && chance(0.3) ? between(2, 4) : size;
  return source(dtype, narrowed(std::move(wider)), bounds, 0.6);
}

Sketch& Step::parameter(DType dtype, Shape shape, Bounds bounds) {
  Sketch& value = source(dtype, std::move(shape), bounds, 0.85);
  value.offered = false;
  return value;
}

void Step::literal(Tensor value) {
  const auto role = chance(0.96) ? Sketch::Role::weight : Sketch::Role::input;
  Sketch& added =
      builder.add({.dtype = value.dtype(), .shape = value.shape(), .role = role, .offered = false});
  append(added).literal = std::move(value);
}

void Step::integers(const Shape& values, DType dtype) {
  literal(Tensor::from_integers(dtype, {std::ssize(values)}, values));
}

void Step::scalar(DType dtype, double value) {
  literal(Tensor::from_doubles(dtype, {}, std::span(&value, 1)));
}

void Step::set(const char* name, int64_t value) { node.attributes[name] = value; }
void Step::set(const char* name, const Shape& values) { node.attributes[name] = values; }
void Step::set(const char* name, std::string_view text) {
  node.attributes[name] = std::string(text);
}
void Step::set_real(const char* name, double value) {
  node.attributes[name] = static_cast<float>(value);
}

bool Step::flag(const char* name, double probability) {
  const bool raised = chance(probability);
  if (raised) set(name, 1);
  return raised;
}

bool Step::gives(DType dtype, Shape shape, Bounds bounds) {
  const int64_t count = most_elements(shape);
  if (count > kLargestResult || (count == 0 && !builder.theme().empty)) return false;
  if (std::ssize(shape) > kHighestRank || !bounds.within(limits_of(dtype))) return false;
  const bool known = std::ranges::count(shape, kUnknown) == 0;
  Sketch& value =
      builder.add({.dtype = dtype, .shape = std::move(shape), .bounds = bounds, .offered = known});
  node.outputs.push_back(value.name);
  if (result == nullptr) result = &value;
  return true;
}

}  // namespace ulpine::generation
