#include <cmath>

#include "oracle/judging.h"
#include "oracle/tolerance.h"

namespace ulpine::testing {
namespace {

// GraphNet's level -5 is what torch.testing.assert_close documents as its defaults.
TEST(ToleranceLevel, MinusFiveIsPyTorchsDefault) {
  const auto expect = [](DType dtype, double rtol, double atol) {
    const Tolerance own = tolerance_for(dtype, {.level = -5});
    EXPECT_NEAR(own.rtol / rtol, 1, 1e-3) << name_of(dtype);
    EXPECT_NEAR(own.atol / atol, 1, 1e-3) << name_of(dtype);
  };
  expect(DType::f16, 1e-3, 1e-5);
  expect(DType::bf16, 1.6e-2, 1e-5);
  expect(DType::f32, 1.3e-6, 1e-5);
  expect(DType::f64, 1e-7, 1e-7);
  expect(DType::f8e4m3fn, 0.125, 1e-5);
}

TEST(ToleranceLevel, FollowsEachOutputsType) {
  const std::vector<ValueInfo> outputs = {{"single"}, {"half"}};
  const std::vector<Data> expected = {floats({1024}), floats({1024}, DType::f16)};
  const std::vector<Data> got = {floats({1025}), floats({1025}, DType::f16)};
  const Judgement judgement = judge_by_tolerance(outputs, got, expected, {.level = -5});
  EXPECT_EQ(judgement.outputs[0].verdict, Verdict::wrong);
  EXPECT_EQ(judgement.outputs[1].verdict, Verdict::ok);
  EXPECT_EQ(judge_by_tolerance(outputs, got, expected, {.level = -2}).verdict, Verdict::ok);
}

TEST(Acceptance, IsTheBandThatAnAlarmQuotes) {
  const Model model = model_of("g (float[3] x, float[3] d) => (float[3] y) { y = Div(x, d) }");
  Oracle oracle(model, {floats({1, 2, 5}), floats({3, 7, 9})}, {});
  const std::vector<Data> got = {floats({1 / 3.0, 0.3, 5 / 9.0})};
  const WorstElement worst = oracle.judge(got).outputs[0].worst.value_or(WorstElement());
  const Acceptance::Part part = oracle.accepted()[0].parts[0];
  EXPECT_EQ(part.centre.double_at(1), 2 / 7.0);
  EXPECT_EQ(part.margin.double_at(1), worst.band);

  const Acceptance::Part between_two = oracle.accepted(got)[0].parts[0];
  EXPECT_EQ(between_two.centre.double_at(1), 0.3F);
  EXPECT_DOUBLE_EQ(between_two.margin.double_at(1), std::sqrt(2) * worst.band);
}

TEST(Acceptance, IsEndlessWhereATypeMayOverflow) {
  const Model model = model_of(R"(g (float16[2] x) => (float16[2] y) {
    square = Mul(x, x)
    y = Sqrt(square) })");
  const Acceptance::Part part =
      Oracle(model, {floats({3, 300}, DType::f16)}, {}).accepted()[0].parts[0];
  EXPECT_LT(part.margin.double_at(0), 0.1);
  EXPECT_EQ(part.margin.double_at(1), HUGE_VAL);
  EXPECT_EQ(part.may_overflow.to_integers(), (std::vector<int64_t>{0, 1}));
}

}  // namespace
}  // namespace ulpine::testing
