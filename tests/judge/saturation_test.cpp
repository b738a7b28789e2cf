#include "judge/saturation.h"

#include <gtest/gtest.h>

#include "frontends/onnx/model_io.h"

namespace ulpine {
namespace {

const Environment kAvx2{.features = {"sse4_1", "avx2"}};

bool hinted(const std::string& weight_type, const std::string& body, const char* spec = "ort",
            const Environment& environment = kAvx2) {
  const Model model =
      parse_model("<ir_version: 10, opset_import: [\"\" : 21]> g (uint8[2,2] a, " + weight_type +
                  "[2,2] w, float s) => (float[2,2] y) {" + body + "}");
  return !saturation_hint(model, parse_spec(spec), environment).empty();
}

constexpr const char* kInteger = "p = MatMulInteger(a, w) y = Cast<to = 1>(p)";
constexpr const char* kQdq =
    "fa = DequantizeLinear(a, s) fw = DequantizeLinear(w, s) y = MatMul(fa, fw)";

TEST(SaturationHint, NeedsAProductWithInt8Weights) {
  EXPECT_TRUE(hinted("int8", kInteger));
  EXPECT_TRUE(hinted("int8", kQdq));
  EXPECT_FALSE(hinted("uint8", kInteger));
  EXPECT_FALSE(hinted("uint8", kQdq));
  EXPECT_FALSE(hinted("int8", "y = DequantizeLinear(w, s)"));
}

TEST(SaturationHint, NeedsOnnxRuntimeOnX86WithoutVnni) {
  EXPECT_FALSE(hinted("int8", kInteger, "tvm"));
  EXPECT_FALSE(hinted("int8", kInteger, "ort:provider=cuda"));
  EXPECT_FALSE(hinted("int8", kInteger, "ort", {.features = {"sse4_1", "avx2", "avx_vnni"}}));
  EXPECT_FALSE(hinted("int8", kInteger, "ort", {.features = {"sse4_1", "avx512_vnni"}}));
  EXPECT_FALSE(hinted("int8", kInteger, "ort", {.features = {"asimd"}}));
}

}  // namespace
}  // namespace ulpine
