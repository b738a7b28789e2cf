#include <algorithm>
#include <bit>
#include <cmath>

#include "reference/ops/families.h"

// No two backends draw the same numbers, so these give plausible ones and flag them all.
namespace ulpine {
namespace {

Value draw_each(Call& call, DType dtype, const Shape& shape,
                const std::function<double(Random&, int64_t)>& draw) {
  const auto* seed = call.node.find<float>("seed");
  Random random(seed != nullptr ? std::bit_cast<uint32_t>(*seed) : call.context.next_stream());
  const Tensor values(DType::f64, shape);
  for (int64_t i = 0; i < values.size(); ++i) values.data<double>()[i] = draw(random, i);
  return with_doubt(Value(convert(values, dtype)), kRandom);
}

Value normal(Call& call, DType usual, const Shape& shape) {
  const double mean = call.float_attribute("mean", 0), scale = call.float_attribute("scale", 1);
  Value y = draw_each(call, call.dtype_attribute("dtype", usual), shape,
                      [&](Random& random, int64_t) { return mean + scale * random.normal(); });
  if (scale == 0) y.doubts = {};
  return y;
}

Value uniform(Call& call, DType usual, const Shape& shape) {
  const double low = call.float_attribute("low", 0), high = call.float_attribute("high", 1);
  return draw_each(call, call.dtype_attribute("dtype", usual), shape,
                   [&](Random& random, int64_t) { return low + (high - low) * random.uniform(); });
}

Value bernoulli(Call& call) {
  const Value& chances = call[0];
  return draw_each(call, call.dtype_attribute("dtype", chances.dtype), chances.shape(),
                   [&](Random& random, int64_t i) {
                     return random.uniform() < chances.reference().double_at(i) ? 1 : 0;
                   });
}

Value multinomial(Call& call) {
  const Value& logits = call[0];
  if (logits.rank() != 2 || logits.shape()[1] == 0) {
    refuse("its input has the shape {}, but needs [batch, classes]", describe(logits.shape()));
  }
  const int64_t samples = call.int_attribute("sample_size", 1);
  std::vector<double> cumulative(logits.shape()[1]);
  const auto draw = [&](Random& random, int64_t i) {
    if (i % samples == 0) {
      logits.reference().read(i / samples * std::ssize(cumulative), cumulative);
      const double top = std::ranges::max(cumulative);
      double total = 0;
      for (double& entry : cumulative) entry = total += std::exp(entry - top);
    }
    const double point = random.uniform() * cumulative.back();
    const auto chosen = std::upper_bound(cumulative.begin(), cumulative.end() - 1, point);
    return static_cast<double>(chosen - cumulative.begin());
  };
  return draw_each(call, call.dtype_attribute("dtype", DType::i32), {logits.shape()[0], samples},
                   draw);
}

}  // namespace

void add_random_kernels(KernelTable& table) {
  for (const auto& [op, draw] : {std::pair("RandomNormal", &normal), {"RandomUniform", &uniform}}) {
    table.add(op,
              [draw](Call& call) { return draw(call, DType::f32, call.required<Shape>("shape")); });
    table.add(std::string(op) + "Like",
              [draw](Call& call) { return draw(call, call[0].dtype, call[0].shape()); });
  }
  table.add("Bernoulli", bernoulli);
  table.add("Multinomial", multinomial);
}

}  // namespace ulpine
