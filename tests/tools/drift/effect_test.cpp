#include "tools/drift/effect.h"

#include <gtest/gtest.h>

namespace ulpine {
namespace {

// The baselines alternate between 1 and 3, so that their spread is a little over 1.
std::optional<TrainingEffects> with_changes(const std::vector<double>& changes) {
  std::vector<SeedLosses> seeds;
  for (const double change : changes) {
    const double baseline = seeds.size() % 2 == 0 ? 1 : 3;
    seeds.push_back({seeds.size(), baseline, baseline + change});
  }
  return effects_of(seeds);
}

Harm harm_of(const std::vector<double>& changes) {
  return with_changes(changes).value().whole.harm;
}

TEST(TrainingEffect, FiveSeedsMustAgree) {
  EXPECT_EQ(harm_of({0.5, 0.9, -7, 0, 1}), Harm::harmless);
  EXPECT_EQ(harm_of({2, 2, 2, 2, 900}), Harm::harmful);
  EXPECT_EQ(harm_of({2, 2, 2, 2, 0}), Harm::undecided);
  EXPECT_FALSE(with_changes({2, 2, 2, 2}));
}

// The sign test: one of 7 has the chance 8/128, and one of 8 has 9/256.
TEST(TrainingEffect, EightSeedsMayHaveAnOutlier) {
  EXPECT_EQ(harm_of({0, 0, 0, 0, 0, 0, 9}), Harm::undecided);
  EXPECT_EQ(harm_of({0, 0, 0, 0, 0, 0, 0, 9}), Harm::harmless);
}

TEST(TrainingEffect, OneOverflowIsHarmful) { EXPECT_EQ(harm_of({0, 0, 0, 0, NAN}), Harm::harmful); }

TEST(TrainingEffect, WhereSeedsChangeNothingTheLastDigitsDoNotCount) {
  const std::vector<SeedLosses> seeds(5, {0, 2, 2.001});
  EXPECT_EQ(effects_of(seeds).value().whole.harm, Harm::harmless);
}

}  // namespace
}  // namespace ulpine
