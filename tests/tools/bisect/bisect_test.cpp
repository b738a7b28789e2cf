#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "base/random.h"
#include "frontends/onnx/model_io.h"
#include "ir/slice.h"
#include "tools/bisect/culprit.h"
#include "tools/bisect/delta.h"

namespace ulpine {
namespace {

using testing::ElementsAre;

TEST(Delta, LeavesExactlyWhatIsNeededWhateverTheLanes) {
  Random random(5);
  for (int round = 0; round < 40; ++round) {
    Choice all(random.between(1, 200));
    std::iota(all.begin(), all.end(), 0);
    Choice needed;
    std::ranges::copy_if(all, std::back_inserter(needed),
                         [&](size_t) { return random.uniform() < 0.03; });
    const auto allowed = [&](const Choice& taken) { return subtract(needed, taken) == needed; };
    EXPECT_EQ(take_most(all.size(), all.size(), 1 + round % 3, allowed), subtract(all, needed));
  }
}

BackendTrial ended(Verdict verdict, std::string message = {}) {
  BackendTrial trial{.judgement = {.verdict = verdict}, .message = std::move(message)};
  if (verdict <= Verdict::wrong) trial.judgement.outputs.emplace_back();
  return trial;
}

Model small_model() {
  return parse_model(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[2] x) => (float[2] y) { [first] inner = Neg(x)  [second] y = Abs(inner) })");
}

TEST(Symptom, IsTheSameErrorAtOtherNamesSizesAndPaths) {
  const Symptom symptom(ended(Verdict::error, "/a/b.onnx: node first 'fused_1' has shape {3,4}"),
                        small_model());
  EXPECT_TRUE(symptom.shown_by(ended(Verdict::error, "/c.onnx: node second 'z' has shape {1}")));
  EXPECT_FALSE(symptom.shown_by(ended(Verdict::error, "/a/b.onnx: node first has no kernel")));
  EXPECT_FALSE(symptom.shown_by(ended(Verdict::crash, "/c.onnx: node second 'z' has shape {1}")));
}

class PassBlame : public testing::Test {
 protected:
  // `verdict` is given a test of whether a pass runs.
  template <typename Rule>
  Culprit blame(const std::string& key, const Passes& given, const Rule& verdict) {
    const Description description{
        .options = {{.key = key, .choices = {"a", "b", "c", "d", "e", "f"}, .passes = true}}};
    BackendSpec spec{"xla"};
    if (!given.empty()) spec.options[key] = given;
    return PassSearch(spec, description, symptom_).blame([&](BackendSpec tried) {
      return ended(verdict([&](const char* pass) {
        return (std::ranges::count(tried.options[key], pass) > 0) != (key == "disable");
      }));
    });
  }

 private:
  Symptom symptom_{ended(Verdict::wrong), small_model()};
};

Verdict wrong_if(bool condition) { return condition ? Verdict::wrong : Verdict::ok; }

TEST_F(PassBlame, NamesEveryPassThatMakesTheMistake) {
  EXPECT_THAT(
      blame("disable", {}, [](auto runs) { return wrong_if(runs("b") || runs("e")); }).passes,
      ElementsAre("b", "e"));
}

TEST_F(PassBlame, PrefersThePassToTheOneThatPreparesItsGround) {
  EXPECT_THAT(
      blame("disable", {}, [](auto runs) { return wrong_if(runs("a") && runs("d")); }).passes,
      ElementsAre("d"));
}

TEST_F(PassBlame, KeepsPassesThatTheCompilerCannotDoWithout) {
  const Culprit culprit = blame("disable", {}, [](auto runs) {
    return runs("a") && runs("e") ? wrong_if(runs("d")) : Verdict::error;
  });
  EXPECT_EQ(to_string(culprit.cure.value_or(BackendSpec())), "xla:disable=d");
}

TEST_F(PassBlame, TakesAPassOutOfAListOfThoseToRun) {
  const Culprit culprit =
      blame("passes", {"f", "c", "a"}, [](auto runs) { return wrong_if(runs("c")); });
  EXPECT_EQ(to_string(culprit.cure.value_or(BackendSpec())), "xla:passes=f+a");
}

}  // namespace
}  // namespace ulpine
