#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "tools/generate/support.h"

namespace ulpine {
namespace {

Generated graph_of(uint64_t seed, const GenerateOptions& options = {}) {
  Random random(seed);
  return generate_graph(random, options);
}

const std::vector<Generated>& sample() {
  static const std::vector<Generated> graphs = [] {
    std::vector<Generated> all;
    all.reserve(3000);
    for (uint64_t seed = 0; seed < 3000; ++seed) all.push_back(graph_of(seed));
    return all;
  }();
  return graphs;
}

TEST(Graphs, AreValidAndOfTheSizeAskedFor) {
  for (const Generated& graph : sample()) {
    ASSERT_EQ(fault_of(graph), "") << model_to_text(*graph.model);
    ASSERT_EQ(graph.model->graph.nodes.size(), 10);
  }
}

TEST(Graphs, ReachEveryOperatorTypeAndOpset) {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  std::set<int64_t> opsets;
  for (const Generated& graph : sample()) {
    for (const Node& node : graph.model->graph.nodes) ops.insert(node.op);
    dtypes.merge(dtypes_of(graph));
    opsets.insert(graph.model->opsets.at(""));
  }
  EXPECT_GE(ops.size(), 120);
  for (const std::string& op : generated_ops()) EXPECT_TRUE(ops.contains(op)) << op;
  EXPECT_EQ(dtypes.size(), 19);
  EXPECT_EQ(opsets.size(), 11);
}

TEST(Graphs, HaveEmptyTensorsAndHugeIntegers) {
  bool empty = false;
  bool huge = false;
  for (const Generated& graph : sample()) {
    for (const Data& input : graph.input_sets.front()) {
      empty |= input.tensor.size() == 0;
      if (input.tensor.dtype() != DType::i64) continue;
      huge |= std::ranges::count(input.tensor.to_integers(), (int64_t{1} << 53) + 1) != 0;
    }
  }
  EXPECT_TRUE(empty);
  EXPECT_TRUE(huge);
}

TEST(Graphs, GiveDynamicInputsSmallFirstAndOneAgain) {
  int dynamic = 0;
  for (const Generated& graph : sample()) {
    const auto& sets = graph.input_sets;
    if (sets.size() == 1) continue;
    ++dynamic;
    ASSERT_EQ(sets.size(), 3);
    for (size_t i = 0; i < sets[0].size(); ++i) {
      EXPECT_LE(sets[0][i].tensor.size(), sets[1][i].tensor.size());
      EXPECT_EQ(sets[0][i].tensor.bytes(), sets[2][i].tensor.bytes());
    }
  }
  EXPECT_GT(dynamic, 200);
}

TEST(Graphs, NearlyAlwaysGiveFiniteResults) {
  const auto is_finite = [](double x) { return std::isfinite(x); };
  int spoilt = 0;
  for (const Generated& graph : std::span(sample()).first(1000)) {
    const auto outputs = run_reference(*graph.model, graph.input_sets.front()).outputs;
    spoilt += std::ranges::any_of(outputs, [&](const Data& output) {
      return !std::ranges::all_of(output.tensor.to_doubles(), is_finite);
    });
  }
  EXPECT_LE(spoilt, 5);
}

TEST(Graphs, FollowFromTheSeed) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    EXPECT_EQ(text_of(graph_of(seed)), text_of(sample()[seed]));
    EXPECT_NE(text_of(graph_of(seed)), text_of(sample()[seed + 1]));
  }
}

TEST(Graphs, CanBeMadeOfAnyOneOperator) {
  for (const std::string& op : generated_ops()) {
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const Generated graph = graph_of(seed, {.ops = {op}, .nodes = 2});
      ASSERT_EQ(fault_of(graph), "") << model_to_text(*graph.model);
      for (const Node& node : graph.model->graph.nodes) EXPECT_EQ(node.op, op);
    }
  }
}

TEST(Graphs, KeepToTheChosenTypes) {
  for (const DType dtype :
       {DType::f16, DType::bf16, DType::f64, DType::i8, DType::u16, DType::u64}) {
    for (uint64_t seed = 0; seed < 100; ++seed) {
      const Generated graph = graph_of(seed, {.dtypes = {dtype}});
      const std::string text = model_to_text(*graph.model);
      ASSERT_EQ(fault_of(graph), "") << text;
      std::set<DType> others = dtypes_of(graph);
      for (const DType own : {dtype, DType::i64, DType::i32, DType::boolean}) others.erase(own);
      // Its scales are always float32.
      if (text.find("Resize") != std::string::npos) others.erase(DType::f32);
      ASSERT_TRUE(others.empty()) << text;
    }
  }
}

TEST(Graphs, RefuseOptionsThatAllowNothing) {
  EXPECT_THROW(graph_of(0, {.ops = {"Sqrt"}, .dtypes = {DType::i32}}), InputError);
  EXPECT_THROW(graph_of(0, {.ops = {"QuantizeLinear"}, .dtypes = {DType::f32}}), InputError);
  EXPECT_THROW(graph_of(0, {.ops = {"Add", "Conv2D"}}), InputError);
}

}  // namespace
}  // namespace ulpine
