#include "emit/emit.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "emit/python.h"
#include "frontends/onnx/model_io.h"

namespace ulpine {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Model model_of(std::string_view graph, int opset = 21) {
  return parse_model(
      fmt::format(R"(<ir_version: 10, opset_import: ["" : {}, "own" : 1]> {})", opset, graph));
}

std::string source_of(std::string_view graph, Dialect dialect = Dialect::torch, int opset = 21) {
  return emit(model_of(graph, opset), dialect).source;
}

void expect_refusal(const Model& model, Dialect dialect, const std::string& words) {
  EXPECT_THAT([&] { emit(model, dialect); }, ThrowsMessage<Unsupported>(HasSubstr(words)));
}

TEST(Emit, WritesOneLineForEachNodeAndNothingUnused) {
  EXPECT_EQ(source_of("g (float[2] x) => (float[2] y) <float half = {0.1}, float spare = {3}>"
                      "{ t = Mul(x, half) y = Relu(t) }"),
            R"(import torch


def model(x):
    half = torch.tensor(0.1, dtype=torch.float32)
    t = torch.mul(x, half)
    y = torch.relu(t)
    return [y]


STATIC = ()
)");
}

TEST(Emit, IncludesTheHelpersThatHelpersUse) {
  EXPECT_THAT(source_of("g (float[1,1,3] x, float[1,1,2] w) => (float[1,1,1] y)"
                        "{ y = Conv <strides = [2], group = 1> (x, w) }"),
              AllOf(HasSubstr("y = conv(x, w, None, strides=[2])\n"), HasSubstr("def window("),
                    HasSubstr("def pad_pairs("), Not(HasSubstr("def max_pool(")),
                    Not(HasSubstr("shapes"))));
}

TEST(Emit, LargeConstantsBecomeWeightsAfterTheInputs) {
  Model model = model_of("g (float[20] x) => (float[20] y) <float w = {1}> { y = Add(w, x) }");
  model.graph.initializers[0].value = Tensor::zeros(DType::f32, {20});
  const Program program = emit(model, Dialect::jax);
  EXPECT_THAT(program.source, HasSubstr("def model(x, w):"));
  ASSERT_EQ(program.weights.size(), 1);
  EXPECT_EQ(program.weights[0].name, "w");
}

TEST(Emit, AnInputIsStaticIfItsValuesReachAShapeButNotIfOnlyItsShapeDoes) {
  EXPECT_THAT(source_of("g (float[6] x, int64[1] more) => (float[?,?] y)"
                        "{ s = Shape(x) both = Concat <axis = 0> (more, s) y = Expand(x, both) }",
                        Dialect::jax),
              AllOf(HasSubstr("    with jax.ensure_compile_time_eval():\n        s = "),
                    HasSubstr("\n    y = "), EndsWith("STATIC = (1,)\n")));
}

TEST(Emit, FloatAttributesAreExactInFloat64) {
  EXPECT_THAT(source_of("g (float[2] x) => (float[2] y) { y = LeakyRelu(x) }"),
              HasSubstr("(x, 0.01)"));
  EXPECT_THAT(source_of("g (double[2] x) => (double[2] y) { y = LeakyRelu(x) }"),
              HasSubstr("(x, 0.009999999776482582)"));
}

TEST(Emit, ExpandsTheModelsFunctions) {
  EXPECT_THAT(source_of(R"(g (float[2] x) => (float[2] y) { t = own.twice(x) y = own.twice(t) }
                           <domain: "own", opset_import: ["" : 21]>
                           twice (a) => (b) { b = Add(a, a) })"),
              testing::ContainsRegex("torch.add\\(x, x\\)\n.* = torch.add\\(.*\n    return"));
}

TEST(Emit, RefusalsNameWhatIsLacking) {
  expect_refusal(model_of("g (float[2] x) => (int64[1,?] y) { y = NonZero(x) }"), Dialect::torch,
                 R"(the torch dialect lacks NonZero (node "y"))");
  expect_refusal(model_of("g (float[3] x, int64[2] p) => (float[?] y)"
                          R"({ y = Pad <mode = "wrap"> (x, p) })"),
                 Dialect::tensorflow, R"(Pad with mode="wrap")");
  expect_refusal(model_of("g (float[1,1,2] x) => (float[1,1,1] y, int64[1,1,1] i)"
                          "{ y, i = MaxPool <kernel_shape = [2]> (x) }"),
                 Dialect::jax, "MaxPool with 2 outputs");
  expect_refusal(model_of("g (int32[2] x) => (int32[1] y) { y = ReduceMean(x) }"), Dialect::jax,
                 "ReduceMean on int32");
  expect_refusal(model_of("g (uint16[2] x) => (uint16[2] y) { y = Abs(x) }"), Dialect::paddle,
                 "type uint16");
}

TEST(Emit, RefusesAnAttributeThatItDoesNotKnow) {
  Model model = model_of("g (float[2] x) => (float[2] y) { y = Relu(x) }");
  model.graph.nodes[0].attributes["slope"] = 0.5F;
  expect_refusal(model, Dialect::torch, R"(Relu with attribute "slope")");
}

TEST(Python, NamesBecomeDistinctIdentifiers) {
  emitter::Identifiers names({"torch"});
  EXPECT_EQ(names.claim("/layer.0/Conv_output"), "layer_0_Conv_output");
  EXPECT_EQ(names.claim("layer 0 Conv output"), "layer_0_Conv_output_1");
  EXPECT_EQ(names.claim("layer_0_Conv_output_1"), "layer_0_Conv_output_1_1");
  EXPECT_EQ(names.claim("torch"), "torch_1");
  EXPECT_EQ(names.claim("lambda"), "lambda_1");
  EXPECT_EQ(names.claim("42"), "t42");
  EXPECT_EQ(names.claim("図"), "t");
  EXPECT_EQ(names.claim("x):\n  exit(1) #"), "x_exit_1");
}

TEST(Python, TextStaysInsideItsQuotes) {
  EXPECT_EQ(emitter::string_literal("a\"\\\n\xff"), R"("a\"\\\x0a\xff")");
}

TEST(Python, FloatsSurviveBeingReadAsFloat64) {
  EXPECT_EQ(emitter::float_literal(-0.0, true), "-0.0");
  EXPECT_EQ(emitter::float_literal(0x1.fffffep127, true), "3.4028234663852886e+38");
  // Its shortest digits, 7.038531e-26, round to the next float32 by way of float64.
  EXPECT_EQ(emitter::float_literal(0x1.5c87fap-84, true), "7.038530691851209e-26");
}

}  // namespace
}  // namespace ulpine
