#include "tools/bench/latency.h"

#include <gtest/gtest.h>

#include <vector>

namespace ulpine {
namespace {

// As numpy.quantile gives them.
TEST(Latency, InterpolatesQuantiles) {
  const Latency latency = summarise_latency(std::vector<double>{8, 1, 4, 2}, 0);
  EXPECT_DOUBLE_EQ(latency.p25, 1.75);
  EXPECT_DOUBLE_EQ(latency.median, 3);
  EXPECT_DOUBLE_EQ(latency.p75, 5);
  EXPECT_DOUBLE_EQ(latency.p95, 7.4);
  EXPECT_DOUBLE_EQ(latency.mean, 3.75);
}

TEST(Latency, RareInterruptionsAreNoNoise) {
  std::vector<double> seconds(100, 0.01);
  seconds[17] = seconds[80] = 0.51;
  EXPECT_NEAR(summarise_latency(seconds, 0.01).noise, 0, 1e-9);
}

TEST(Latency, ASlowStretchIsNoise) {
  std::vector<double> seconds(80, 0.01);
  seconds.resize(100, 0.02);
  EXPECT_DOUBLE_EQ(summarise_latency(seconds, 0).noise, 0.5);
}

TEST(Latency, SteadyWaitingForACoreIsNoise) {
  EXPECT_NEAR(summarise_latency(std::vector(100, 0.04), 0.01).noise, 0.25, 1e-9);
}

TEST(Latency, AnIdleThreadThatWaitsDoesNotDelayShortRuns) {
  EXPECT_DOUBLE_EQ(summarise_latency(std::vector(100, 1e-6), 5e-6).noise, 0);
}

}  // namespace
}  // namespace ulpine
