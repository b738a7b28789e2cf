#include "tools/campaign/packing.h"

#include <gtest/gtest.h>

#include <set>

#include "frontends/onnx/onnx_subject.h"

namespace ulpine {
namespace {

std::vector<FuzzTest> generated_tests(int count) {
  std::vector<FuzzTest> tests;
  for (int number = 0; number < count; ++number) {
    Random random(number);
    const Generated made = generate_graph(random, {.one_opset = true});
    Case test_case{.subject = onnx_subject(*made.model), .backends = {parse_spec("ort")}};
    for (const std::vector<Data>& inputs : made.input_sets)
      test_case.samples.push_back(sample_of(*made.model, inputs, std::ssize(test_case.samples)));
    tests.push_back({.record = {.number = number}, .test_case = std::move(test_case)});
  }
  return tests;
}

TEST(Packing, GivesEachTestTheOutcomeThatItHasAlone) {
  Runtime runtime({.jobs = 1}, 1);
  const std::vector<FuzzTest> tests = generated_tests(80);
  const std::vector<Attempt> packed = attempt_packed(tests, runtime);
  ASSERT_EQ(packed.size(), tests.size());
  std::set<double> shares;
  for (size_t i = 0; i < tests.size(); ++i) {
    EXPECT_EQ(packed[i].test.record.number, tests[i].record.number);
    EXPECT_EQ(packed[i].test.record.outcome, attempt(tests[i], runtime).test.record.outcome) << i;
    shares.insert(packed[i].backend_seconds);
  }
  EXPECT_TRUE(std::ranges::any_of(packed, &Attempt::failed));
  EXPECT_LT(shares.size(), tests.size() / 2) << "those of one compilation share its time";
}

}  // namespace
}  // namespace ulpine
