#include "ir/slice.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "frontends/onnx/annotations.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/types.h"

namespace ulpine {
namespace {

using testing::ElementsAre;

Model branching() {
  return parse_model(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[n] x) => (float[n] y) <float w = {2}> {
      a = Mul(x, w)
      size = Shape(x)
      b = Neg(a)
      c = Reshape(b, size)
      y = Add(a, c)
    })");
}

TEST(Dataflow, GivesOnlyWhatIsReadOutside) {
  const Model model = branching();
  const Dataflow flow(model);
  EXPECT_THAT(flow.gives({0, 1, 2, 3}), ElementsAre("a", "c"));
  EXPECT_THAT(flow.needs({3, 4}), ElementsAre("b", "size", "a"));
  EXPECT_THAT(flow.closed({0, 3}), ElementsAre(0, 2, 3));
  EXPECT_THAT(flow.ancestors(Names{"b"}), ElementsAre(0, 2));
}

TEST(Slicer, MakesShapesWeightsAndKeepsDimensionsDynamic) {
  const Model model = branching();
  const NamedValues values = {{"b", Tensor::zeros(DType::f32, {3})},
                              {"size", Tensor::from_integers(DType::i64, {1}, Shape{3})}};
  Model part = Slicer(*onnx_subject(model)).cut({3}, Names{"c"}, values).subject->model();
  ASSERT_EQ(part.graph.inputs.size(), 1);
  EXPECT_EQ(describe(part.graph.inputs[0].type), "float32[n]");
  EXPECT_EQ(part.graph.initializers.at(0).name, "size");
  EXPECT_NO_THROW(validate_model(part));
}

TEST(Annotations, AreKeptWhereInferenceCannotFindThem) {
  const Model model = parse_model(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[6] x, int64[2] size) => (float[3,2] y) <float[6] a, float[3,2] b> {
      a = Neg(x)  b = Reshape(a, size)  y = Neg(b)
    })");
  const std::vector<ValueInfo> kept = annotations_of(parse_model(model_to_text(model)));
  ASSERT_EQ(kept.size(), 1);
  EXPECT_EQ(kept[0].name + " " + describe(kept[0].type), "b float32[3,2]");
}

}  // namespace
}  // namespace ulpine
