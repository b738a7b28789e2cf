#include <algorithm>

#include "ir/operator_table.h"
#include "tools/generate/patterns.h"
#include "tools/generate/support.h"

namespace ulpine {
namespace {

TEST(Blocks, AreValidLargeAndOfTheDomainThatWasAskedFor) {
  std::set<std::string> origins;
  std::set<DType> types;
  int64_t largest = 0;
  bool feeds_a_weight = false;
  for (uint64_t seed = 0; seed < 250; ++seed) {
    Random random(seed);
    const bool fused = seed % 5 != 0;
    const Generated block = generate_block(random, fused);
    ASSERT_EQ(fault_of(block), "") << block.origin << " " << seed;
    const Graph& graph = block.model->graph;
    EXPECT_EQ(graph.nodes.back().domain == kMicrosoftDomain, fused) << block.origin;
    for (const Initializer& weight : graph.initializers)
      largest = std::max(largest, weight.value.size());
    feeds_a_weight |= std::ranges::any_of(graph.inputs, generation::is_weight);
    types.insert(graph.inputs.front().type.dtype);
    origins.insert(block.origin);
  }
  EXPECT_GE(origins.size(), 40U);
  EXPECT_TRUE(types.contains(DType::f16) && types.contains(DType::bf16));
  EXPECT_GT(largest, 100'000);
  EXPECT_TRUE(feeds_a_weight);
}

}  // namespace
}  // namespace ulpine
