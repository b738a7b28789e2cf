#include <algorithm>

#include "tools/generate/changes.h"
#include "tools/generate/patterns.h"
#include "tools/generate/settle.h"
#include "tools/generate/support.h"

namespace ulpine {
namespace {

std::optional<Generated> near_miss_of(uint64_t seed, const GenerateOptions& options = {}) {
  Random random(seed);
  return generate_near_miss(random, options);
}

TEST(Patterns, RunAsWrittenAtAnySizeAndOpset) {
  Random random(0);
  generation::Dice dice(random);
  for (const generation::Pattern& pattern : generation::all_patterns()) {
    for (const int64_t opset : {17, 18, 23}) {
      generation::Draft draft = instantiate(pattern, dice);
      EXPECT_TRUE(raise_opset(draft, std::max(opset, draft.opset())) && settle(draft) &&
                  runs_cleanly(draft))
          << pattern.name << " at opset " << opset;
    }
  }
}

TEST(Settle, RejectsWhatInferenceLetsThrough) {
  const auto settles = [](const std::string& graph) {
    generation::Draft draft{parse_model("<ir_version: 10, opset_import: [\"\" : 21]> g " + graph)};
    return settle(draft);
  };
  EXPECT_TRUE(settles("(float[2] a, float[2] b) => (y) { y = Mod <fmod = 1> (a, b) }"));
  EXPECT_FALSE(settles("(float[2] a, float[2] b) => (y) { y = Mod (a, b) }"));
  EXPECT_TRUE(settles("(float[1,1,3] x, float[1,1,3] k) => (y) { y = Conv (x, k) }"));
  EXPECT_FALSE(settles("(float[1,1,2] x, float[1,1,3] k) => (y) { y = Conv (x, k) }"));
  EXPECT_FALSE(settles("(float[2,3] x) => (y) { y = GlobalMaxPool (x) }"));
  EXPECT_FALSE(settles(R"((float[1] x) => (y) <int64[2] pads = {1, 0}>
                          { y = Pad <mode = "reflect"> (x, pads) })"));
}

TEST(NearMisses, AreValidAndUseEveryPatternAndChange) {
  std::string origins;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const auto miss = near_miss_of(seed);
    ASSERT_TRUE(miss);
    ASSERT_EQ(fault_of(*miss), "") << text_of(*miss);
    origins += "\n" + miss->origin + ",";
  }
  for (const generation::Pattern& pattern : generation::all_patterns()) {
    EXPECT_NE(origins.find("\n" + pattern.name + ":"), std::string::npos) << pattern.name;
  }
  for (const auto family : {generation::tensor_changes(), generation::node_changes()}) {
    for (const generation::Change& change : family) {
      EXPECT_NE(origins.find(" " + std::string(change.name) + ","), std::string::npos)
          << change.name;
    }
  }
}

TEST(NearMisses, FollowFromTheSeed) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    EXPECT_EQ(text_of(*near_miss_of(seed)), text_of(*near_miss_of(seed)));
  }
}

TEST(NearMisses, KeepToTheOptions) {
  const GenerateOptions options{.ops = {"MatMul", "Add", "Transpose"}, .dtypes = {DType::f64}};
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const auto miss = near_miss_of(seed, options);
    ASSERT_TRUE(miss);
    EXPECT_EQ(dtypes_of(*miss), std::set{DType::f64});
    for (const Node& node : miss->model->graph.nodes) {
      EXPECT_EQ(std::ranges::count(options.ops, node.op), 1) << node.op;
    }
  }
  EXPECT_FALSE(near_miss_of(0, {.ops = {"Det"}}));
}

TEST(Parts, OfALargeModelAreSmallAndHaveNoneOfItsNames) {
  Model model = parse_model(R"(<ir_version: 10, opset_import: ["" : 11]>
    g (float[batch,128,768] secret_x, float[768,768] secret_w) => (secret_y) {
      secret_m = MatMul (secret_x, secret_w)  secret_r = Relu (secret_m)  secret_y = Add (secret_r, secret_x) })");
  model.graph.inputs.pop_back();
  model.graph.initializers.push_back({"secret_w", Tensor::zeros(DType::f32, {768, 768})});
  validate_model(model);
  std::set<std::string> texts;
  int products = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const auto part = generate_from_part(model, random, {});
    ASSERT_TRUE(part);
    ASSERT_EQ(fault_of(*part), "");
    const std::string text = text_of(*part);
    EXPECT_EQ(text.find("secret"), std::string::npos) << text;
    EXPECT_EQ(text.find(",768"), std::string::npos) << text;
    products += std::ranges::count(part->model->graph.nodes, "MatMul", &Node::op) > 0 ? 1 : 0;
    texts.insert(text);
  }
  EXPECT_EQ(texts.size(), 40U);
  EXPECT_GT(products, 20);
}

TEST(Vary, GivesOtherValidModelsAndLeavesItsBase) {
  int varied = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const Generated base = generate_graph(random, {.nodes = 5});
    const std::string before = text_of(base);
    const auto other = vary(base, random, {});
    ASSERT_EQ(text_of(base), before);
    if (!other) continue;
    ASSERT_EQ(fault_of(*other), "") << text_of(*other);
    varied += model_to_text(*other->model) != model_to_text(*base.model);
  }
  EXPECT_GT(varied, 360);
}

}  // namespace
}  // namespace ulpine
