#include <gmock/gmock.h>

#include <cmath>

#include "base/resources.h"
#include "oracle/judging.h"
#include "oracle/tolerance.h"
#include "reference/reference.h"

namespace ulpine::testing {
namespace {

using ::testing::HasSubstr;

const std::string kTanh = "g (float[n] x) => (float[n] y) { y = Tanh(x) }";

Trial honest_tanh(int64_t size) {
  const Tensor x = random_floats({size}, 1);
  return {kTanh, {x}, in_float32(x, [](float v) { return std::tanh(v); })};
}

void expect_all_undecided(const Trial& trial, const std::string& reason) {
  const OutputJudgement output = trial.output();
  EXPECT_EQ(output.verdict, Verdict::inconclusive) << trial.graph;
  EXPECT_EQ(output.undecided, output.elements);
  ASSERT_EQ(output.undecided_reasons.size(), 1);
  EXPECT_THAT(output.undecided_reasons[0].reason, HasSubstr(reason));
}

TEST(Verdicts, ARightResultPassesWithFewShadowsAndSaysWhatItWouldSee) {
  const Judgement judgement = honest_tanh(1000).judge();
  EXPECT_EQ(judgement.verdict, Verdict::ok);
  EXPECT_EQ(judgement.shadows, 4);
  EXPECT_EQ(judgement.outputs[0].undecided, 0);
  EXPECT_GT(judgement.outputs[0].detectable_relative, 5e-7);
  EXPECT_LT(judgement.outputs[0].detectable_relative, 3e-6);
}

TEST(Verdicts, OneWrongElementAmongAMillionIsFoundWithAllShadows) {
  const Trial trial = honest_tanh(1100000);
  trial.got.data<float>()[777777] *= 1 + 1e-5F;
  const Judgement judgement = trial.judge();
  EXPECT_EQ(judgement.shadows, 64);
  EXPECT_EQ(judgement.outputs[0].wrong, 1);
  EXPECT_EQ(judgement.outputs[0].worst->index, Shape{777777});
}

TEST(Verdicts, ShapeTypeAndUnexplainedValuesAreWrong) {
  Trial trial = honest_tanh(4);
  const Tensor right = trial.got;
  trial.got = right.reshaped({2, 2});
  EXPECT_EQ(trial.output().problem, "got float32[2,2], but it should be float32[4]");
  trial.got = convert(right, DType::f64);
  EXPECT_TRUE(trial.wrong());
  for (const float strange : {NAN, HUGE_VALF}) {
    right.data<float>()[2] = strange;
    trial.got = right;
    EXPECT_EQ(trial.output().wrong, 1);
  }
}

TEST(Verdicts, ANanThatTheInputExplainsIsRequired) {
  EXPECT_EQ((Trial{kTanh, {floats({NAN})}, floats({NAN})}.judge().verdict), Verdict::ok);
  EXPECT_TRUE((Trial{kTanh, {floats({NAN})}, floats({1})}.wrong()));
}

TEST(Verdicts, IntegersBeyondDoublesAreExact) {
  const auto integer = [](int64_t value) {
    return Tensor::from_integers(DType::i64, {1}, std::span(&value, 1));
  };
  constexpr int64_t kLarge = int64_t{1} << 61;
  Trial trial{"g (int64[1] a, int64[1] b) => (int64[1] y) { y = Add(a, b) }",
              {integer(kLarge), integer(1)},
              integer(kLarge)};
  EXPECT_EQ(trial.output().worst->expected_text, "2305843009213693953");
  EXPECT_TRUE(trial.wrong());
  trial.got = integer(kLarge + 1);
  EXPECT_EQ(trial.judge().verdict, Verdict::ok);
}

TEST(Verdicts, OverflowNamesTheFirstNodeThatIsTooNarrow) {
  const std::string graph = R"(g (float16[1] x) => (float16[1] y) {
    a = Abs(x)
    square = Mul(a, a)
    twice = Add(square, square)
    y = Sqrt(twice) })";
  const Judgement judgement =
      Trial{graph, {floats({300}, DType::f16)}, floats({HUGE_VAL}, DType::f16)}.judge();
  EXPECT_EQ(judgement.verdict, Verdict::overflow);
  EXPECT_EQ(judgement.overflow_node, "square (Mul)");
}

TEST(Verdicts, AMaskThatMayOverflowDoesNotSpoilSoftmax) {
  const std::string graph = R"(g (float16[3] x, float16[3] mask) => (float16[3] y) {
    s = Add(x, mask)
    y = Softmax(s) })";
  Trial trial{graph,
              {floats({1, 1, -20}, DType::f16), floats({0, 0, -65504}, DType::f16)},
              floats({0.5, 0.5, 0}, DType::f16)};
  EXPECT_EQ(trial.output().undecided, 0);
  trial.got = floats({0.6, 0.4, 0}, DType::f16);
  EXPECT_TRUE(trial.wrong());
}

TEST(Undecided, EachCauseIsNamedAndInherited) {
  expect_all_undecided(
      {"g (float[1] x) => (float[1] y) { r = Relu(x)\n y = Exp(r) }", {floats({NAN})}, floats({1})},
      "NaN");
  expect_all_undecided({"g (float[1] x) => (int32[1] y) { y = Cast<to=6>(x) }",
                        {floats({3e9})},
                        floats({0}, DType::i32)},
                       "out of its type's range");
  expect_all_undecided({"g (int32[1] a, int32[1] b) => (int32[1] y) { y = Div(a, b) }",
                        {floats({1}, DType::i32), floats({0}, DType::i32)},
                        floats({7}, DType::i32)},
                       "specification");
  expect_all_undecided(
      {"g (float[1] x) => (float[1] y) { e = Exp(x)\n d = Sub(e, e)\n y = Div(x, d) }",
       {floats({1})},
       floats({5})},
      "singularity");
  expect_all_undecided({"g (float[1,2] a, float[2] b) => (float[1] y) { y = MatMul(a, b) }",
                        {floats({HUGE_VAL, 1}).reshaped({1, 2}), floats({0, 1})},
                        floats({1})},
                       "infinity");
  expect_all_undecided(
      {"g (float[1] a, float[1] b) => (float[1] y) { s = Add(a, b)\n y = Sub(s, a) }",
       {floats({1e9}), floats({0.3})},
       floats({0})},
      "as large as the output");
}

TEST(Undecided, AShapeThatRoundingMayChangeIsNotWrong) {
  const std::string graph = R"(g (float[1] x, float[1] c) => (float[n] y) {
    q = Div(x, c)
    n = Cast<to=7>(q)
    y = ConstantOfShape(n) })";
  Trial trial{graph, {floats({21}), floats({7})}, floats({0, 0})};
  expect_all_undecided(trial, "a shape");
  trial.got = floats({0, 0, 0});
  EXPECT_EQ(trial.judge().verdict, Verdict::ok);
}

TEST(Undecided, StepsThatCouldFlipAreDecidedWhenNoneDid) {
  const std::string graph = R"(g (float[2] x) => (bool[2] y) <float one = {1}> {
    e = Exp(x)
    y = Less(e, one) })";
  Trial trial{graph, {floats({-1e-8, 1e-8})}, floats({0, 0}, DType::boolean)};
  expect_all_undecided(trial, "as large as the output");
  trial.got = floats({1, 0}, DType::boolean);
  EXPECT_EQ(trial.judge().verdict, Verdict::ok);
}

TEST(Verdicts, ALargeModelThatEndsInALongSumPassesAtAGlance) {
  Model model = model_of(R"(g (float[1,1024] x, float[1024,1024] w) => (float[1,1024] y) {
    t = Tanh(x)
    y = MatMul(t, w) })");
  const Tensor x = random_floats({1, 1024}, 1);
  const Tensor w = random_floats({1024, 1024}, 2);
  model.graph.inputs.pop_back();
  model.graph.initializers.push_back({"w", w});
  const Tensor got = Tensor::zeros(DType::f32, {1, 1024});
  for (int64_t i = 0; i < w.size(); ++i) {
    got.data<float>()[i % 1024] += std::tanh(x.data<float>()[i / 1024]) * w.data<float>()[i];
  }
  Oracle oracle(model, {x}, {});
  const Judgement right = oracle.judge(std::vector<Data>{got});
  EXPECT_EQ(right.verdict, Verdict::ok);
  EXPECT_EQ(right.shadows, 0);
  got.data<float>()[5] += 0.01F;
  const Judgement wrong = oracle.judge(std::vector<Data>{got});
  EXPECT_EQ(wrong.outputs[0].wrong, 1);
  EXPECT_EQ(wrong.shadows, 64);
}

TEST(Leeway, BfloatResultsPassOnlyWhereAllowed) {
  Trial trial = honest_tanh(500);
  const Tensor held = convert(convert(trial.inputs[0].tensor, DType::bf16), DType::f32);
  trial.got = convert(convert(in_float32(held, [](float v) { return std::tanh(v); }), DType::bf16),
                      DType::f32);
  EXPECT_TRUE(trial.wrong());
  EXPECT_EQ(trial.judge({.leeway = {Precision::bf16}}).verdict, Verdict::ok);
  EXPECT_EQ(trial.judge({.leeway = {Precision::tf32}}).verdict, Verdict::wrong);
}

TEST(Compare, TwoResultsMayDifferByTheRoundingOfBoth) {
  const Trial trial = honest_tanh(100);
  const Model model = model_of(trial.graph);
  Oracle oracle(model, trial.inputs, {});
  const auto against_scaled = [&](float factor) {
    const std::vector<Data> other = {in_float32(trial.got, [=](float v) { return v * factor; })};
    return oracle.compare(std::vector<Data>{trial.got}, other).verdict;
  };
  EXPECT_EQ(against_scaled(1 + 3e-7F), Verdict::ok);
  EXPECT_EQ(against_scaled(1 + 1e-5F), Verdict::wrong);
}

TEST(Tolerance, FollowsTheFixedRule) {
  const std::vector<ValueInfo> outputs = {{"y"}};
  const std::vector<Data> expected = {floats({100, 0, NAN, HUGE_VAL})};
  const auto wrong = [&](const std::vector<double>& got) {
    return judge_by_tolerance(outputs, std::vector<Data>{floats(got)}, expected, {0.5, 0.01})
        .outputs[0]
        .wrong;
  };
  EXPECT_EQ(wrong({101.5, -0.5, NAN, HUGE_VAL}), 0);
  EXPECT_EQ(wrong({101.6, 0.51, 0, 1e38}), 4);
}

TEST(InPlace, NothingThatIsStillNeededIsOverwritten) {
  const Model model = model_of(R"(g (double[5000] x) => (double[5000] y) {
    a = Add(x, x)
    view = Identity(a)
    b = Mul(a, a)
    c = Relu(b)
    d = Sub(c, view)
    y = Sum(d, x, d) })");
  const Tensor x = random_floats({5000}, 1, 0, 1, DType::f64);
  const std::vector<double> before = x.to_doubles();
  std::vector<double> expected = before;
  for (double& v : expected) v = 2 * (4 * v * v - 2 * v) + v;
  const std::vector<Data> got = {floats(expected, DType::f64)};
  EXPECT_EQ(Oracle(model, {x}, {}).judge(got).verdict, Verdict::ok);
  EXPECT_EQ(x.to_doubles(), before);
}

TEST(Threads, ChangeNoBitOfAJudgement) {
  const Model model = model_of(
      R"(g (float[2,16,40,40] x, float[32,16,3,3] w, float[40,40] m) => (float[2,32,40,40] y) {
    c = Conv<pads=[1,1,1,1]>(x, w)
    r = Relu(c)
    p = MatMul(r, m)
    y = LogSoftmax(p) })");
  const std::vector<Data> inputs = {random_floats({2, 16, 40, 40}, 1),
                                    random_floats({32, 16, 3, 3}, 2, 0, 0.1),
                                    random_floats({40, 40}, 3)};
  const auto judged_with = [&](int threads) {
    current_resources()->threads = threads;
    const OutputJudgement output =
        Oracle(model, inputs, {}).judge(run_reference(model, inputs).outputs).outputs[0];
    return std::tuple(output.max_sigma, output.max_abs_error, output.detectable);
  };
  const auto alone = judged_with(1);
  EXPECT_GT(std::get<0>(alone), 0);
  EXPECT_EQ(judged_with(2), alone);
  EXPECT_EQ(judged_with(7), alone);
}

}  // namespace
}  // namespace ulpine::testing
