#include "tools/generate/soundness.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "frontends/onnx/model_io.h"

namespace ulpine {
namespace {

Graph graph_of(const std::string& text) {
  return parse_model("<ir_version: 11, opset_import: [\"\" : 23]> g " + text).graph;
}

bool suits(const std::string& graph, const Shape& values) {
  return is_sound_operand(graph_of(graph), "v",
                          Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
}

TEST(Soundness, RulesOutOperandsThatTheSpecificationLeavesOpen) {
  const std::string mod = "(int64[2] x, int64[2] v) => (int64[2] y) { y = Mod(x, v) }";
  EXPECT_TRUE(suits(mod, {1, -2}));
  EXPECT_FALSE(suits(mod, {1, 0}));
  EXPECT_FALSE(suits(R"((int64[2] x, int64[2] v, bool c) => (int64[2] y) { y = If(c) <
      then_branch = a () => (int64[2] p) { p = Mod(x, v) },
      else_branch = b () => (int64[2] q) { q = Neg(x) }> })",
                     {1, 0}));
  const std::string sum = "(float[2,3] x, int64[2] v) => (float[?,?] y) { y = ReduceSum(x, v) }";
  EXPECT_TRUE(suits(sum, {0, -1}));
  EXPECT_FALSE(suits(sum, {1, -1}));
  const std::string pad =
      R"((float[2] x, int64[2] v) => (float[?] y) { y = Pad<mode="edge">(x, v) })";
  EXPECT_TRUE(suits(pad, {1, -1}));
  EXPECT_FALSE(suits(pad, {1, -2}));
}

TEST(Soundness, WantsNoEmptyPart) {
  const auto halves = [](const std::string& shape) {
    return has_sound_nodes(graph_of("(float" + shape + " x) => (float[?] a, float[?] b)" +
                                    " { a, b = Split<num_outputs=2>(x) }"));
  };
  EXPECT_TRUE(halves("[3]"));
  EXPECT_FALSE(halves("[1]"));
}

TEST(Soundness, WantsAValueForEachKey) {
  const auto attention = [](const std::string& values) {
    return has_sound_nodes(graph_of("(float[1,1,2,4] k, float" + values +
                                    " v) => (float[?,?,?,?] y) { y = Attention(k, k, v) }"));
  };
  EXPECT_TRUE(attention("[1,1,2,3]"));
  EXPECT_FALSE(attention("[1,1,1,3]"));
}

TEST(Soundness, WantsAnAngleForEachPair) {
  const auto rotary = [](const std::string& cache) {
    return has_sound_nodes(
        graph_of("(float[1,1,1,2] x, int64[1,1] p, float" + cache +
                 " c) => (float[1,1,1,2] y) { y = RotaryEmbedding(x, c, c, p) }"));
  };
  EXPECT_TRUE(rotary("[4,1]"));
  EXPECT_FALSE(rotary("[4,2]"));
}

TEST(Soundness, WantsAFlatBias) {
  const auto convolution = [](const std::string& bias) {
    return has_sound_nodes(graph_of("(float[1,1,3] x, float[1,1,1] k, float" + bias +
                                    " b) => (float[1,1,3] y) { y = Conv(x, k, b) }"));
  };
  EXPECT_TRUE(convolution("[1]"));
  EXPECT_FALSE(convolution("[1,1]"));
}

TEST(Soundness, WantsAFlatScaleUnlessItIsForBlocks) {
  const auto sound = [](const std::string& scale, const std::string& attributes) {
    return has_sound_nodes(graph_of("(int8[2,2] x, float" + scale + " s) => (float[2,2] y)" +
                                    "{ y = DequantizeLinear" + attributes + "(x, s) }"));
  };
  EXPECT_TRUE(sound("[2]", ""));
  EXPECT_TRUE(sound("[2,1]", "<block_size = 2>"));
  EXPECT_FALSE(sound("[1,1]", ""));
}

TEST(Soundness, WantsAScanToGiveItsBodyWhatThatDeclares) {
  const auto sound = [](const std::string& slice) {
    return has_sound_nodes(graph_of(R"((float[3] s, float[1,4] x) => (float[3] y) {
      y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [-1],
        body = b (float[3] a, float)" +
                                    slice + " v) => (float[3] r) { r = Add(a, v) }> }"));
  };
  EXPECT_TRUE(sound("[1]"));
  EXPECT_TRUE(sound("[?]"));
  EXPECT_FALSE(sound("[3]"));
}

TEST(Soundness, WantsALoopToCarryWhatItsBodyDeclares) {
  const auto sound = [](const std::string& carried) {
    return has_sound_nodes(graph_of(R"((int64 n, float[2,1] x) => (float[2,1] y) {
      y = Loop(n, "", x) <body = b (int64 i, bool c, float)" +
                                    carried + R"( v)
        => (bool d, float[2,1] r) { d = Identity(c)  r = Identity(x) }> })"));
  };
  EXPECT_TRUE(sound("[2,?]"));
  EXPECT_FALSE(sound("[1,?]"));
}

TEST(Soundness, WantsSizesThatTheSpecificationDefines) {
  EXPECT_THROW(graph_of("() => (float[?] y) <int64 n = {2}> { y = ConstantOfShape(n) }"),
               InputError);
  const std::string stft = "(float[1,4,1] x, int64 n) => (float[?,?,?,?] y) { y = STFT(x, n";
  EXPECT_TRUE(has_sound_nodes(graph_of(stft + R"(, "", n) })")));
  EXPECT_FALSE(has_sound_nodes(graph_of(stft + ") }")));
  const std::string hot = R"((int64[2] x, int64[1] v, float[2] w) => (float[2,?] y)
                             { y = OneHot(x, v, w) })";
  EXPECT_TRUE(suits(hot, {1}));
  EXPECT_FALSE(suits(hot, {0}));
}

TEST(Soundness, WantsTheRanksBehindAnEllipsis) {
  const auto sound = [](const std::string& shape) {
    return has_sound_nodes(graph_of("(float[6] x, int64" + shape + R"( s) => (float[?] y) {
      r = Reshape(x, s)  y = Einsum<equation = "...i->i">(r) })"));
  };
  EXPECT_TRUE(sound("[2]"));
  EXPECT_FALSE(sound("[n]"));
}

TEST(Soundness, WantsAPositionForEachToken) {
  const auto rotary = [](const std::string& positions) {
    return has_sound_nodes(
        graph_of("(float[2,1,3,2] x, float[4,1] c, int64" + positions +
                 " p) => (float[2,1,3,2] y) { y = RotaryEmbedding(x, c, c, p) }"));
  };
  EXPECT_TRUE(rotary("[2,3]"));
  EXPECT_FALSE(rotary("[1,3]"));
}

}  // namespace
}  // namespace ulpine
