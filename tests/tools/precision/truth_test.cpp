#include <gtest/gtest.h>

#include "reference/ops/own.h"
#include "tools/precision/load_measured.h"
#include "tools/precision/meter.h"
#include "tools/precision/truth/arbiter.h"

namespace ulpine::precision {
namespace {

TEST(FloatGrid, AgreesWithTheCodecOnEvery16BitNumberAndMidpoint) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const FloatGrid grid(dtype);
    std::vector<double> values;
    for (int64_t place = ~grid.last_finite(); place <= grid.last_finite(); ++place) {
      const double value = grid.value(place);
      ASSERT_EQ(value, decode_float(place < 0 ? ~place | 0x8000 : place, dtype));
      ASSERT_EQ(grid.place(value), place);
      const double middle = value + std::copysign(grid.step(value) / 2, value);
      values.insert(values.end(), {value, middle, std::nextafter(middle, 0), middle * 1.000001});
    }
    const Tensor wide = Tensor::from_doubles(DType::f64, {std::ssize(values)}, values);
    EXPECT_EQ(grid.narrowed(wide).reinterpreted(DType::u16).to_integers(),
              convert(wide, dtype).reinterpreted(DType::u16).to_integers());
  }
}

// The reference and MPFR have their formulas apart, and MPFR differentiates numerically.
void expect_agreement(const std::string& op, const TargetOptions& options) {
  SCOPED_TRACE(op);
  const MeasuredModel target = load_measured(op, DType::f32, options);
  const int64_t count = target.pointwise() ? 64 : 1;
  Batch batch{count, std::vector<double>(count * target.width),
              std::vector<double>(target.shared_width)};
  Random random(1);
  for (double& x : batch.own) x = static_cast<float>(2 * random.normal());
  for (double& x : batch.shared) x = static_cast<float>(random.uniform());
  const std::vector<Data> wide = target.wide_feed(batch, count);
  const Model model = target.stacked_model(count);
  Arbiter arbiter(model);
  const Tensor reference = truth_of(target, wide, false).front().exact;
  int compared = 0;
  for (int64_t i = 0; i < reference.size(); ++i) {
    const double expected = reference.double_at(i);
    if (std::isnan(expected)) continue;
    const std::optional<double> exact = arbiter.exact(target.narrowed(wide), 0, i);
    ASSERT_TRUE(exact.has_value());
    ASSERT_NEAR(*exact, expected, 1e-13 + 1e-12 * std::abs(expected)) << "element " << i;
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

TEST(Arbiter, AgreesWithTheReferenceOnEveryFunctionAndItsGradient) {
  for (const std::string_view op : differentiable_operators()) {
    // These have several operands. test_frameworks.py holds their gradients to PyTorch's.
    if (op == "Attention" || op.ends_with("Normalization")) continue;
    for (const bool backward : {false, true}) {
      expect_agreement(std::string(op), {.inputs = {.shapes = {"2x5"}}, .backward = backward});
    }
  }
}

TEST(Arbiter, AgreesWithTheReferenceOnAttributes) {
  const std::vector<std::vector<std::string>> uses = {
      {"elu", "alpha=0.3"},        {"selu", "alpha=2", "gamma=3"},
      {"celu", "alpha=2"},         {"swish", "alpha=1.5"},
      {"leaky_relu", "alpha=0.2"}, {"gelu", "approximate=tanh"},
      {"log_softmax", "axis=0"},   {"hardsigmoid", "alpha=0.3", "beta=0.4"},
      {"softmax", "axis=1"},       {"logcumsumexp", "axis=1", "reverse=1"}};
  for (const auto& use : uses) {
    for (const bool backward : {false, true}) {
      expect_agreement(use[0], {{use.begin() + 1, use.end()}, {}, {.shapes = {"2x3x4"}}, backward});
    }
  }
}

TEST(Arbiter, AgreesWithTheReferenceOnOperatorsOfSeveralNumbers) {
  for (const char* op :
       {"add",        "sub",       "mul",          "div",        "floordiv", "fmod",
        "pow",        "Mean",      "maximum",      "prelu",      "relu6",    "round",
        "floor",      "cumsum",    "ReduceSum",    "ReduceMean", "ReduceL1", "ReduceL2",
        "ReduceProd", "logsumexp", "matmul",       "linear",     "conv1d",   "batch_norm",
        "layer_norm", "rms_norm",  "instance_norm"}) {
    expect_agreement(op, {});
  }
  expect_agreement("conv2d", {{"groups=2", "stride=2", "pads=1,0,2,1", "dilations=1,2"}});
  expect_agreement("gemm", {{"transA=1", "alpha=2", "beta=3"}});
  expect_agreement("matmul", {.inputs = {.shapes = {"2x1x3x4", "3x4x2"}}});
  expect_agreement("cumsum", {{"exclusive=1", "reverse=1", "axis=0"}, {}, {.shapes = {"3x4"}}});
  expect_agreement("ReduceSum", {{"axes=0,2", "keepdims=0"}, {}, {.shapes = {"2x3x4"}}});
}

}  // namespace
}  // namespace ulpine::precision
