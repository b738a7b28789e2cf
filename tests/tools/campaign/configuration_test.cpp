#include "tools/campaign/making/configuration.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "tools/campaign/store/digest.h"

namespace ulpine {
namespace {

Description compiler() {
  return {.options = {{.key = "passes",
                       .choices = {"Fold", "Fuse", "Legalize", "FastMathTransform", "low.Unroll"},
                       .passes = true,
                       .prerequisites = {{"Fuse", {"Legalize"}}}},
                      {.key = "mode", .default_value = "vm", .choices = {"vm", "compiled"}},
                      {.key = "precision", .default_value = "f32", .choices = {"f32", "bf16"}},
                      {.key = "target", .default_value = "cpu", .choices = {"cpu", "cuda"}}},
          .unoptimised = {{"passes", {}}}};
}

TEST(Configuration, WalksOnlyWhereItMay) {
  Random random(1);
  std::set<std::string> seen;
  for (int round = 0; round < 500; ++round) {
    BackendSpec spec = vary_configuration({"tvm"}, compiler(), random);
    seen.insert(to_string(spec));
    EXPECT_FALSE(spec.options.contains("precision") || spec.options.contains("target"));
    const std::vector<std::string>& passes = spec.options["passes"];
    EXPECT_EQ(std::ranges::count(passes, "FastMathTransform"), 0);
    EXPECT_EQ(std::find(std::ranges::find(passes, "Fuse"), passes.end(), "Legalize"), passes.end());
    EXPECT_LE(passes.end() - std::ranges::find(passes, "low.Unroll"), 1);
  }
  EXPECT_GT(seen.size(), 50);
  EXPECT_TRUE(seen.contains("tvm:mode=compiled"));
}

TEST(Configuration, VariesTheProcessorAndTheThreads) {
  const Description description{
      .options = {{.key = "cpu", .default_value = "host"}, {.key = "threads"}, {.key = "device"}}};
  Random random(3);
  std::set<std::string> seen;
  for (int round = 0; round < 2000; ++round) {
    seen.insert(to_string(vary_configuration({"iree"}, description, random)));
  }
  EXPECT_EQ(seen, (std::set<std::string>{"iree", "iree:cpu=x86-64", "iree:cpu=x86-64,threads=2",
                                         "iree:cpu=x86-64,threads=3", "iree:threads=2",
                                         "iree:threads=3"}));
}

TEST(Configuration, KeepsWhatTheUserGave) {
  Random random(2);
  const BackendSpec given = parse_spec("tvm:passes=Fold,mode=vm");
  for (int round = 0; round < 50; ++round)
    EXPECT_EQ(vary_configuration(given, compiler(), random), given);
}

TEST(Digest, IsFnv1aAsPublished) { EXPECT_EQ(digest("foobar"), mix(0, 0x85944171f73967e8ULL)); }

}  // namespace
}  // namespace ulpine
