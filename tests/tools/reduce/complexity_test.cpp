#include "tools/reduce/complexity.h"

#include <gtest/gtest.h>

#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"

namespace ulpine {
namespace {

Complexity score_of(const std::string& nodes, const std::vector<double>& x) {
  const Model model = parse_model(
      "<ir_version: 10, opset_import: [\"\": 20]> g (float[n] x) => (float[n] y) {" + nodes + "}");
  const Tensor input = Tensor::from_doubles(DType::f32, {std::ssize(x)}, x);
  return complexity_of(Draft({onnx_subject(model), {input}}, {"ort"}));
}

TEST(Complexity, FallsWithNodesThenSizesThenDigits) {
  const std::string one = "y = Abs(x)";
  const std::vector<Complexity> falling = {score_of("a = Neg(x) y = Abs(a)", {0}),
                                           score_of(one, {0, 0, 0}),
                                           score_of(one, {0.3, 7.7}),
                                           score_of(one, {0.25, 7.5}),
                                           score_of(one, {0, 8}),
                                           score_of(one, {1, 1}),
                                           score_of(one, {0, 1}),
                                           score_of(one, {0.3})};
  for (size_t i = 1; i < falling.size(); ++i) EXPECT_TRUE(falling[i] < falling[i - 1]) << i;
}

TEST(Complexity, FallsWhenABranchTakesThePlaceOfItsIf) {
  const std::string branching = R"(c = Constant<value = bool {1}>()
      y = If(c) <then_branch = t () => (float[n] r) { a = Neg(x) b = Abs(a) r = Neg(b) },
                 else_branch = e () => (float[n] s) { s = Neg(x) }>)";
  EXPECT_TRUE(score_of("a = Neg(x) b = Abs(a) y = Neg(b)", {1}) < score_of(branching, {1}));
}

}  // namespace
}  // namespace ulpine
