#include <gmock/gmock.h>

#include <thread>

#include "backend/support.h"

namespace ulpine {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::SizeIs;

class Ort : public testing::Test {
 protected:
  std::vector<std::string> optimised_ops(const std::string& spec, const Model& model) {
    const Observation outcome = run_one(pool, spec, model, {floats({1, 2})}, {.dump_ir = true});
    const TempDir folder;
    write_file(folder.path() / "m.onnx", outcome.ir.at(0).content);
    std::vector<std::string> ops;
    for (const Node& node : load_model(folder.path() / "m.onnx").graph.nodes)
      ops.push_back(node.op);
    return ops;
  }

  std::string complaint(const std::string& spec) {
    return refusal([&] { pool.describe(parse_spec(spec)); });
  }

  WorkerPool pool;
};

TEST_F(Ort, CompilesOnceForInputSetsOfAnyShape) {
  const std::vector<std::vector<Data>> sets{{floats({1, -2})}, {floats({})}, {floats({3})}};
  const std::vector<Observation> outcomes =
      pool.run(parse_spec("ort"), *onnx_subject(negation()), sets);
  ASSERT_THAT(outcomes, SizeIs(3));
  EXPECT_THAT(outcomes[0].outputs.at(0).tensor.to_doubles(), ElementsAre(-1, 2));
  EXPECT_THAT(outcomes[1].outputs.at(0).tensor.shape(), ElementsAre(0));
  EXPECT_THAT(outcomes[2].outputs.at(0).tensor.to_doubles(), ElementsAre(-3));
  EXPECT_GT(outcomes[0].compile_seconds, 0);
  EXPECT_EQ(outcomes[2].compile_seconds, 0);
}

TEST_F(Ort, CarriesEveryTypeThatItCastsBothWays) {
  for (const DTypeInfo& type : all_dtypes()) {
    if (type.dtype == DType::f8e8m0 || type.dtype == DType::f4e2m1) continue;  // no CPU kernel
    const double third = type.is_signed ? -2 : 0;
    const std::vector<double> values{1, 0, third, 1, 1};
    Model model = model_of(
        "g (float[5] a, float[5] b) => (float[5] c, float[5] d) "
        "{ c = Cast<to = 1>(a) d = Cast<to = 1>(b) }",
        25);
    model.ir_version = 13;
    model.graph.types.clear();
    model.graph.inputs[0].type.dtype = model.graph.outputs[1].type.dtype = type.dtype;
    model.graph.nodes[1].attributes["to"] = static_cast<int64_t>(type.dtype);
    const Observation outcome =
        run_one(pool, "ort", model, {floats(values, type.dtype), floats(values)});
    ASSERT_EQ(outcome.verdict, Verdict::ok) << type.name << ": " << outcome.message;
    EXPECT_EQ(outcome.outputs[0].tensor.to_doubles(), values) << type.name;
    EXPECT_EQ(outcome.outputs[1].tensor.to_doubles(), values) << type.name;
    EXPECT_EQ(outcome.outputs[1].tensor.dtype(), type.dtype);
  }
}

TEST_F(Ort, CarriesSequencesAndOptionals) {
  const Model model = model_of(R"(
      g (seq(float[N]) s, optional(float[N]) o) => (seq(float[N]) t, bool has, optional(float[N]) p) {
        t = SequenceErase(s)
        has = OptionalHasElement(o)
        p = Identity(o)
      })");
  const Data sequence(std::vector{floats({1}), floats({2, 3}), floats({4})});
  const Observation empty = run_one(pool, "ort", model, {sequence, Data()});
  ASSERT_EQ(empty.verdict, Verdict::ok) << empty.message;
  ASSERT_THAT(empty.outputs[0].items, SizeIs(2));
  EXPECT_THAT(empty.outputs[0].items[1].to_doubles(), ElementsAre(2, 3));
  EXPECT_EQ(empty.outputs[1].tensor.integer_at(0), 0);
  EXPECT_EQ(empty.outputs[2].kind, Data::Kind::none);
  const Observation full = run_one(pool, "ort", model, {sequence, floats({7})});
  EXPECT_THAT(full.outputs.at(2).tensor.to_doubles(), ElementsAre(7));
}

TEST_F(Ort, GivesOutputsOfUndeclaredType) {
  Model model = model_of("g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }");
  model.graph.outputs[0].type = {};
  model.graph.types.clear();
  const Observation outcome = run_one(pool, "ort:opt=none", model, {floats({0, 20})});
  ASSERT_EQ(outcome.verdict, Verdict::ok) << outcome.message;
  EXPECT_THAT(outcome.outputs[0].tensor.to_doubles(), ElementsAre(0, 20));
}

TEST_F(Ort, TellsWhatItLacksFromFailure) {
  const Model no_kernel = model_of("g (double[1] x) => (double[1] y) { y = Acosh(x) }");
  EXPECT_EQ(run_one(pool, "ort", no_kernel, {floats({2}, DType::f64)}).verdict,
            Verdict::unsupported);
  Model too_new = negation();
  too_new.opsets[""] = 99;
  EXPECT_EQ(run_one(pool, "ort", too_new, {floats({2})}).verdict, Verdict::unsupported);
  too_new = negation();
  too_new.ir_version = 99;
  EXPECT_EQ(run_one(pool, "ort", too_new, {floats({2})}).verdict, Verdict::unsupported);

  const Model sum =
      model_of("g (float[N] a, float[M] b) => (float[K] y) { [unsupported] y = Add(a, b) }");
  const Observation failed = run_one(pool, "ort", sum, {floats({1, 2}), floats({1, 2, 3})});
  EXPECT_EQ(failed.verdict, Verdict::error);
  EXPECT_THAT(failed.message, HasSubstr("broadcast"));
}

TEST_F(Ort, LevelsAndDisabledPassesChangeTheOptimisedGraph) {
  const Model model = model_of(R"(g (float[2] x) => (float[2] y) <float lo = {1}, float hi = {6}> {
      r = Relu(x)
      c = Clip(r, lo, hi)
      s = Add(lo, hi)
      y = Mul(c, s)
    })");
  EXPECT_THAT(optimised_ops("ort", model), ElementsAre("Clip", "Mul"));
  EXPECT_THAT(optimised_ops("ort:opt=none", model), SizeIs(4));
  EXPECT_THAT(optimised_ops("ort:disable=FuseReluClip", model), ElementsAre("Relu", "Clip", "Mul"));
  EXPECT_THAT(optimised_ops("ort:disable=ConstantFolding", model), Contains("Add"));
  EXPECT_THAT(optimised_ops("ort:disable=FuseReluClip+ConstantFolding", model), SizeIs(4));
}

TEST_F(Ort, RefusesWhatItWouldIgnore) {
  EXPECT_THAT(complaint("ort:disable=PadFusion"), HasSubstr("did you mean Pad_Fusion?"));
  EXPECT_THAT(complaint("ort:disable=MemcpyTransformer"), HasSubstr("unknown pass"));
  EXPECT_THAT(complaint("ort:provider=cuda"), HasSubstr("has no provider \"cuda\""));
  EXPECT_EQ(complaint("ort:disable=LayerNormFusionL1+QDQPropagationTransformer"), "");
}

TEST_F(Ort, RefusesALibraryThatIsNotOne) {
  EXPECT_THAT(complaint("ort:lib=/no/such.so"), HasSubstr("/no/such.so: No such file"));
  EXPECT_THAT(complaint("ort:lib=LICENSE"), HasSubstr("LICENSE: invalid ELF header"));
  EXPECT_THAT(complaint("ort:python=/no/python"), HasSubstr("/no/python does not exist"));
}

TEST_F(Ort, TimesRuns) {
  const Observation outcome = run_one(pool, "ort", negation(), {floats({1})}, {.timed_runs = 4});
  EXPECT_THAT(outcome.timings, testing::AllOf(SizeIs(4), Each(Gt(0))));
}

TEST_F(Ort, ServesSeveralThreadsAtOnce) {
  const Model model = negation();
  pool.start(parse_spec("ort"));
  std::vector<std::jthread> threads(4);
  double first = 0;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, first = first += 100] {
      for (int i = 0; i < 10; ++i) {
        const Observation outcome = run_one(pool, "ort", model, {floats({first + i})});
        EXPECT_EQ(outcome.outputs.at(0).tensor.double_at(0), -first - i);
      }
    });
  }
}

}  // namespace
}  // namespace ulpine
