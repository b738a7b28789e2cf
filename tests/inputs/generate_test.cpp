#include <algorithm>
#include <cmath>
#include <set>

#include "frontends/onnx/helpers.h"
#include "frontends/onnx/onnx_subject.h"
#include "inputs/inputs.h"
#include "ir/types.h"

namespace ulpine {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::Gt;
using testing::Lt;
using testing::Not;

std::vector<Data> generated(const std::string& graph, const InputOptions& options = {},
                            int64_t sample = 0) {
  SubjectPtr subject = onnx_subject(model_of(graph));
  const GivenInputs given = bind_inputs(subject, "model", options)[0];
  return generate_inputs(subject->model(), given, 0, sample);
}

// Of the first input, over several samples.
std::set<double> values(const std::string& graph) {
  std::set<double> all;
  for (int sample = 0; sample < 6; ++sample) {
    for (const double value : generated(graph, {}, sample)[0].tensor.to_doubles())
      all.insert(value);
  }
  return all;
}

std::vector<std::string> shapes(const std::string& graph, const InputOptions& options = {}) {
  std::vector<std::string> described;
  for (const Data& input : generated(graph, options))
    described.push_back(describe(input.tensor.shape()));
  return described;
}

std::vector<std::string> shapes_of_inputs(const std::string& inputs,
                                          const InputOptions& options = {}) {
  return shapes("g (" + inputs + ") => (y) {y = local.Opaque (x)}", options);
}

TEST(Generate, DependsOnlyOnSeedAndSample) {
  const Model model = model_of("g (float[999] x) => (y) {y = Neg (x)}");
  const auto draw = [&](uint64_t seed, int64_t sample) {
    return generate_inputs(model, {}, seed, sample)[0].tensor.to_doubles();
  };
  EXPECT_EQ(draw(1, 2), draw(1, 2));
  EXPECT_NE(draw(1, 2), draw(2, 2));
  EXPECT_THAT(draw(0, 0), AllOf(Contains(Lt(-2)), Contains(Gt(2)), Each(Lt(6))));
  std::vector<double> peaks;
  for (int sample = 1; sample < 30; ++sample) peaks.push_back(std::ranges::max(draw(0, sample)));
  EXPECT_THAT(peaks, AllOf(Contains(Lt(1)), Contains(Gt(10)), Each(Lt(16 * 6))));
}

TEST(Generate, FloatsStayInTheirDomain) {
  const auto through = [](const std::string& nodes) {
    return values("g (float[99] x, float[99] z) => (y) <float two = {2}> {" + nodes + "}");
  };
  EXPECT_THAT(through("t = Transpose (x) y = Log (t)"), Each(Gt(0)));
  EXPECT_THAT(through("t = Mul (x, z) y = Sqrt (t)"), Each(Gt(0)));
  EXPECT_THAT(through("t = Sub (x, two) y = Sqrt (t)"), Each(Gt(2)));
  EXPECT_THAT(through("t = Neg (x) y = Log (t)"), Each(Lt(0)));
  EXPECT_THAT(through("t = Mul (x, two) y = Asin (t)"), Each(AllOf(Gt(-0.5), Lt(0.5))));
  EXPECT_THAT(through("t = Mul (x, x) y = Sqrt (t)"), Contains(Lt(0)));
  EXPECT_THAT(through("t = Cast <to = 6> (x) y = Cast <to = 9> (t)"), Contains(Lt(0)));
}

TEST(Generate, IndicesCoverTheirTableAndNoMore) {
  const auto through = [](const std::string& nodes) {
    return values("g (int32[99] i, float[4,3] table, bool c) => (y) <int32 one = {1}> {" + nodes);
  };
  EXPECT_THAT(through("j = Cast <to = 7> (i) y = Gather (table, j)}"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(through("y = Gather <axis = -1> (table, i)}"), ElementsAre(0, 1, 2));
  EXPECT_THAT(through("j = Add (i, one) y = Gather (table, j)}"), ElementsAre(-1, 0, 1, 2));
  EXPECT_THAT(through(R"(y = If (c) <then_branch = t () => (a) {a = Gather (table, i)},
                                     else_branch = e () => (b) {b = Neg (table)}>})"),
              ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(through(R"(y = local.Embed (table, i)}
      <domain: "local", opset_import: ["" : 21]> Embed (t, k) => (e) {e = Gather (t, k)})"),
              ElementsAre(0, 1, 2, 3));
}

TEST(Generate, IntegersSuitTheirOperators) {
  EXPECT_THAT(values("g (int8[999] d, int8[999] n) => (y) {y = Div (n, d)}"),
              AllOf(Not(Contains(0)), Contains(Lt(0))));
  EXPECT_THAT(values(R"(g (int64 n, float x) => (y) {y = Loop (n, "", x) <body =
      b (int64 i, bool go, float a) => (bool on, float r) {on = Identity (go) r = Neg (a)}>})"),
              Each(AllOf(Gt(1), Lt(5))));
  EXPECT_THAT(generated("g (int64[2,3] position_ids) => (y) {y = Neg (position_ids)}")[0]
                  .tensor.to_integers(),
              ElementsAre(0, 1, 2, 0, 1, 2));
  const auto places =
      generated("g (int64[5] i, float[5] x) => (y) {y = ScatterElements (x, i, x)}");
  EXPECT_THAT(places[0].tensor.to_integers(), testing::UnorderedElementsAre(0, 1, 2, 3, 4));
}

TEST(Generate, MasksArePaddedOnTheRightAndNeverEmpty) {
  const std::string graph = R"(g (int64[20,6] m) => (y) <float one = {1}, float big = {-10000}> {
    f = Cast <to = 1> (m) off = Sub (one, f) y = Mul (off, big)})";
  EXPECT_THAT(values(graph), ElementsAre(0, 1));
  const Tensor mask = generated(graph)[0].tensor;
  EXPECT_EQ(mask.integer_at(5), 0);
  for (int64_t row = 0; row < 20; ++row) {
    const std::vector<int64_t> entries = mask.view(6 * row, {6}).to_integers();
    EXPECT_EQ(entries[0], 1);
    EXPECT_TRUE(std::ranges::is_sorted(entries, std::greater()));
  }
}

TEST(Generate, ShapeOperandsGiveTheDeclaredOutputOrAreRefused) {
  const auto operand = [](const std::string& rest) {
    return generated("g (int64[2] s, float[2,3,4] x) => " + rest)[0].tensor.to_integers();
  };
  EXPECT_THAT(operand("(float[6,4] y) {y = Reshape (x, s)}"), ElementsAre(6, 4));
  EXPECT_THAT(operand("(float[1,3,1] y) {y = ReduceSum (x, s)}"), ElementsAre(0, 2));
  EXPECT_THAT(refusal([&] { operand("(float[1,3,4] y, z) {y, z = Split (x, s)}"); }),
              HasSubstr("--input s="));
  EXPECT_THAT(refusal([&] { operand("(float[6,4] y) {r = Reshape (x, s) y = Neg (r)}"); }),
              HasSubstr("--input s="));
}

TEST(Dimensions, HaveUsualSizes) {
  EXPECT_THAT(shapes_of_inputs("float[batch_size,num_channels,height,width] x"),
              ElementsAre("[1,3,224,224]"));
  EXPECT_THAT(shapes_of_inputs("float[?,?,?,3] x, float[?,?] z"),
              ElementsAre("[1,224,224,3]", "[1,16]"));
  EXPECT_THAT(shapes_of_inputs("float[N,S] x, float[S,N] z"), ElementsAre("[1,16]", "[16,1]"));
  EXPECT_THAT(refusal([] { shapes_of_inputs("float[] x"); }), HasSubstr("--shape x="));
}

TEST(Dimensions, FollowWhatTheUserGave) {
  const std::string inputs = "float[N,S] x, float[S,N] z, float[?,?] twin";
  EXPECT_THAT(shapes_of_inputs(inputs, {.values = {"x=2x5xf32"}}),
              ElementsAre("[2,5]", "[5,2]", "[2,5]"));
  EXPECT_THAT(shapes_of_inputs(inputs, {.shapes = {"twin=7x7"}, .dims = {"N=4", "S=0"}}),
              ElementsAre("[4,0]", "[0,4]", "[7,7]"));
}

TEST(Dimensions, MayBeArithmetic) {
  const std::string decoder =
      R"(float[1,sequence_length] x, float[1,2,past_sequence_length,4] k, )";
  EXPECT_THAT(shapes_of_inputs(decoder + R"(float[1,"past_sequence_length + 1"] m)"),
              ElementsAre("[1,1]", "[1,2,16,4]", "[1,17]"));
  EXPECT_THAT(shapes_of_inputs(decoder + "float[1,total_sequence_length] m",
                               {.dims = {"past_sequence_length=3"}}),
              ElementsAre("[1,16]", "[1,2,3,4]", "[1,19]"));
  EXPECT_THAT(shapes_of_inputs(R"(float[1,"frames / 2"] x)", {.dims = {"frames=10"}}),
              ElementsAre("[1,5]"));
}

TEST(Dimensions, MayHaveBracketsAndFunctions) {
  const std::string inputs =
      R"x(float["2*(s0 - 1)", "floor(s0/2) + 1", "(s0//3)", "Max(1, s0 - 20)"] x)x";
  EXPECT_THAT(shapes_of_inputs(inputs, {.dims = {"s0=9"}}), ElementsAre("[16,5,3,1]"));
}

TEST(Dimensions, LeaveNoInputOrOutputEmptyUnlessAskedTo) {
  EXPECT_THAT(shapes_of_inputs(R"(float["s0 - 1",4] x)"), ElementsAre("[15,4]"));
  EXPECT_THAT(shapes_of_inputs(R"(float[s0,4] x, float["s0 - 1",4] z)"),
              ElementsAre("[16,4]", "[15,4]"));
  EXPECT_THAT(shapes_of_inputs(R"(float[1,"samples / 160"] x)"), ElementsAre("[1,1]"));
  EXPECT_THAT(shapes_of_inputs(R"(float["s0 - 1",4] x)", {.dims = {"s0=1"}}), ElementsAre("[0,4]"));
  EXPECT_THAT(shapes(R"(g (float[n] x) => (y) <int64[1] from = {40}, int64[1] to = {9999}> {
      y = Slice (x, from, to)})"),
              ElementsAre("[64]"));
}

TEST(Dimensions, AreLongerThanOneWhereTheModelWorksAlongThem) {
  const auto through = [](const std::string& nodes) {
    return shapes("g (float[T,batch,1] x, float[1,1,1] w) => (y) <int64 zero = {0}> {" + nodes +
                  "}")[0];
  };
  EXPECT_EQ(through("y = Relu (x)"), "[1,1,1]");
  EXPECT_EQ(through("y = RNN <hidden_size = 1> (x, w, w)"), "[16,1,1]");
  EXPECT_EQ(through("t = Transpose <perm = [1,0,2]> (x) y = RNN <hidden_size = 1> (t, w, w)"),
            "[1,16,1]");
  EXPECT_EQ(through("y = Softmax <axis = 0> (x)"), "[16,1,1]");
  EXPECT_EQ(through("y = CumSum (x, zero)"), "[16,1,1]");
  EXPECT_EQ(through("y = ReduceMax (x)"), "[16,1,1]");
}

TEST(Dimensions, AreSearchedForWhenTheWeightsDemandOthers) {
  EXPECT_THAT(shapes(R"(g (float[batch,features,length] x, float[1500] places) => (y)
      <float[1,2,1] w = {1, 1}> {c = Conv <strides = [2]> (x, w) y = Add (c, places)})")[0],
              testing::AnyOf("[1,2,2999]", "[1,2,3000]"));
  const std::string vit = R"(g (float[batch,3,height,width] x, float[1,3,576] places) => (y)
      <int64[3] flat = {0, 0, -1}> {
    p = MaxPool <kernel_shape = [16, 16], strides = [16, 16]> (x)
    r = Reshape (p, flat) y = Add (r, places)})";
  EXPECT_EQ(shapes(vit)[0], "[1,3,384,384]");
  EXPECT_THAT(refusal([&] { shapes(vit, {.shapes = {"x=1x3x64x64"}}); }),
              HasSubstr("do not suit node \"y\""));
}

}  // namespace
}  // namespace ulpine
