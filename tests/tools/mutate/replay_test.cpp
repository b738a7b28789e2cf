#include "tools/mutate/replay.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "base/random.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/model_io.h"
#include "frontends/onnx/onnx_subject.h"
#include "judge/folders/case_io.h"
#include "judge/judge.h"
#include "reference/reference.h"
#include "tools/mutate/chain.h"

namespace ulpine {
namespace {

SubjectPtr model_of(const std::string& graph) {
  return onnx_subject(parse_model("<ir_version: 10, opset_import: [\"\": 20]>" + graph));
}

Case dense_seed() {
  return {.subject = model_of(R"(g (float[2,3] x) => (float[2,2] y)
      <float[2,3] w = {1.5, -2, 0.3, 0.7, 1.1, -0.9}, float[2] b = {0.1, -0.2}> {
        h = Gemm<transB = 1>(x, w, b)  r = Relu(h)  d = Sub(h, r)  y = Softmax(d) })"),
          .samples = {{}}};
}

Case mutant_of(const Case& seed, int count, Runtime& runtime) {
  MutantChain chain(seed, MutationMethod::all, 1, runtime);
  while (chain.length() < count) chain.grow();
  return chain.mutant();
}

std::vector<double> answer_of(const Case& test_case) {
  const std::vector<Data> inputs = inputs_of(test_case, test_case.samples.front());
  return run_reference(test_case.subject->model(), inputs).outputs.front().tensor.to_doubles();
}

TEST(Replay, AllMutationsGiveTheSameModel) {
  Runtime runtime({.jobs = 1}, 1);
  const Case mutant = mutant_of(dense_seed(), 80, runtime);
  const Case again = with_mutations(mutant, mutant.lineage->mutations);
  EXPECT_EQ(model_to_text(again.subject->model()), model_to_text(mutant.subject->model()));
}

TEST(Replay, AnySubsequenceComputesWhatTheSeedDoes) {
  Runtime runtime({.jobs = 1}, 1);
  const Case mutant = mutant_of(dense_seed(), 80, runtime);
  const std::vector<double> wanted = answer_of(dense_seed());
  Random random(0);
  size_t skipped = 0;
  size_t made = 0;
  for (int round = 0; round < 40; ++round) {
    std::vector<Mutation> some = mutant.lineage->mutations;
    const double share = random.uniform();
    std::erase_if(some, [&](const Mutation&) { return random.uniform() < share; });
    const Case part = with_mutations(mutant, some);
    made += part.lineage->mutations.size();
    skipped += some.size() - part.lineage->mutations.size();
    const std::vector<double> got = answer_of(part);
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_NEAR(got[i], wanted[i], 1e-7);
  }
  EXPECT_GT(skipped, 0);
  EXPECT_GT(made, skipped);
}

TEST(Lineage, SurvivesInASavedCaseUntilTheModelChanges) {
  Runtime runtime({.jobs = 1}, 1);
  Case mutant = mutant_of(dense_seed(), 80, runtime);
  mutant.backends = {parse_spec("ort")};
  const TempDir folder;
  save_case(mutant, folder.path());
  const Case loaded = load_case(folder.path());
  ASSERT_TRUE(loaded.lineage && loaded.lineage->rewritten);
  EXPECT_EQ(model_to_text(with_mutations(loaded, loaded.lineage->mutations).subject->model()),
            model_to_text(mutant.subject->model()));

  save_model(dense_seed().subject->model(), folder.path() / "model.onnx");
  EXPECT_FALSE(load_case(folder.path()).lineage);
}

// The model is Abs(x) by way of a sum that loses all below 0.06, and the result is 0.001 off.
TEST(Lineage, OnlyRewritesWidenTheBand) {
  const std::vector<Data> inputs = {Tensor::from_doubles(DType::f32, {1}, std::vector{100.3})};
  const std::vector<Data> got = {Tensor::from_doubles(DType::f32, {1}, std::vector{100.301})};
  Case test_case{.subject = model_of(R"(g (float[1] x) => (float[1] y) <float big = {1000000.0}> {
                   s = Add(x, big)  d = Sub(s, big)  y = Abs(d) })"),
                 .samples = {{.given = {.values = {{"x", inputs[0]}}}, .got = got}}};
  Runtime runtime({.jobs = 1}, 1);
  const auto verdict_with = [&](const Lineage& lineage) {
    test_case.lineage = std::make_shared<Lineage>(lineage);
    return judge(test_case, runtime).trials.front().verdict();
  };
  const Lineage lineage{.seed = model_of("g (float[1] x) => (float[1] y) { y = Abs(x) }"),
                        .mutant = fingerprint(test_case.subject->model()),
                        .conditions = conditions_of(inputs, {})};
  EXPECT_EQ(verdict_with(lineage), Verdict::wrong);

  Lineage rewritten = lineage;
  rewritten.rewritten = test_case.subject;
  EXPECT_EQ(verdict_with(rewritten), Verdict::ok);
  Lineage for_other_inputs = lineage;
  for_other_inputs.conditions = conditions_of(got, {});
  EXPECT_EQ(verdict_with(for_other_inputs), Verdict::ok);
  Lineage of_another_model = lineage;
  of_another_model.mutant = fingerprint(lineage.seed->model());
  EXPECT_EQ(verdict_with(of_another_model), Verdict::ok);
}

}  // namespace
}  // namespace ulpine
