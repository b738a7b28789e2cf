#include "reference/ops/lanes.h"

#include <algorithm>
#include <cmath>

#include "reference/engine/elementwise.h"
#include "reference/ops/elementwise/steps.h"

namespace ulpine {

void expect_shape(const Call& call, size_t index, const Shape& shape) {
  if (call.has(index) && call[index].shape() != shape) {
    refuse("its operand \"{}\" has the shape {}, but needs {}", call.node.inputs[index],
           describe(call[index].shape()), describe(shape));
  }
}

Value held_as_doubles(Context& context, const Value& x) {
  if (!is_float(x.dtype)) refuse("it needs floats, but is given {}", name_of(x.dtype));
  Value held = as_held(context, x);
  for (Tensor& lane : held.lanes) lane = convert(lane, DType::f64);
  return held;
}

Value with_rounding(Context& context, const Value& y, const Tensor& sigma) {
  if (context.shadows == 0) return y;
  return elementwise(context, y.dtype, {y, Value(sigma)},
                     {.value = [](std::span<const Block> x) { return x[0]; },
                      .noise =
                          [](Noise& n) {
                            n.sigma = n.x[1].value;
                            n.shared = 0.25 * n.x[1].value;
                          }});
}

uint8_t joint_doubts(const Value& x, int64_t first, int64_t count, int64_t step) {
  uint8_t doubts = 0;
  for (int64_t i = 0, at = first; i < count; ++i, at += step) {
    if (x.doubts) doubts |= x.doubts.data<uint8_t>()[at];
    if (!std::isfinite(x.reference().data<double>()[at])) doubts |= kNanOperand;
  }
  return doubts;
}

Value doubt_where(Context& context, const Value& x, Doubt why,
                  const std::function<Block(const Block&)>& test) {
  return elementwise(context, x.dtype, {x},
                     {.value = [](std::span<const Block> in) { return in[0]; },
                      .noise = [&](Noise& n) { n.doubt(test(n.y.value), why); }});
}

Value either(Context& context, const Tensor& open, const Value& usual, const Value& other) {
  const std::span flags(open.data<uint8_t>(), open.size());
  if (context.shadows == 0 || std::ranges::count(flags, 0) == open.size()) return usual;
  Random random(context.next_stream());
  std::vector<Tensor> lanes{Tensor::zeros(DType::boolean, open.shape()), open};
  while (std::ssize(lanes) <= context.shadows) {
    const Tensor& lane = lanes.emplace_back(DType::boolean, open.shape());
    std::ranges::transform(flags, lane.data<uint8_t>(),
                           [&](uint8_t flag) { return flag & random.bits(); });
  }
  return where(context, Value(DType::boolean, lanes), other, usual);
}

}  // namespace ulpine
