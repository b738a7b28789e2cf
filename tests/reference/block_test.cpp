#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <vector>

#include "base/random.h"
#include "reference/simd/block.h"

namespace ulpine {
namespace {

// Magnitudes from 1e-8 to 1000 of both signs, then the edges.
std::vector<double> arguments() {
  Random random(0);
  std::vector<double> values(20000);
  for (double& value : values) value = random.normal() * std::pow(10, 11 * random.uniform() - 8);
  for (const double edge :
       {0.0, 1.0, 5e-324, 1e-305, 6.0, 709.0, 710.0, 745.0, 1e308, HUGE_VAL, double{NAN}}) {
    values.insert(values.end(), {edge, -edge});
  }
  return values;
}

void expect_like_libm(const char* name, Block (*vector)(const Block&), double (*scalar)(double),
                      double tolerance = 1e-15) {
  static const std::vector<double> values = arguments();
  constexpr size_t kOddSize = 251;
  for (size_t first = 0; first < values.size(); first += kOddSize) {
    const auto part = std::span(values).subspan(first, std::min(kOddSize, values.size() - first));
    const Block results = vector(load(part));
    for (int i = 0; i < results.size(); ++i) {
      const double wanted = scalar(part[i]);
      if (results[i] == wanted || (std::isnan(wanted) && std::isnan(results[i]))) continue;
      ASSERT_NEAR(results[i], wanted, tolerance * std::abs(wanted) + 1e-320)
          << name << " of " << part[i];
    }
  }
}

TEST(Block, FunctionsAgreeWithTheCLibraryOnEveryVectorUnit) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target | HWY_STATIC_TARGET);
    expect_like_libm("exp", exp, std::exp);
    expect_like_libm("expm1", expm1, std::expm1);
    expect_like_libm("log", log, std::log);
    expect_like_libm("log1p", log1p, std::log1p);
    expect_like_libm("tanh", tanh, std::tanh);
    expect_like_libm("erf", erf, std::erf);
    expect_like_libm(
        "x / 7", [](const Block& x) { return x / 7; }, [](double x) { return x / 7; }, 0);
    expect_like_libm("round", round_even, std::nearbyint);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Block, FoldsIgnoreThePadding) {
  const std::vector<double> values = {-3, -1, -2};
  const Block block = load(values);
  EXPECT_EQ(total(block), -6);
  EXPECT_EQ(largest(block), -1);
  EXPECT_FALSE(any(block > 0));
  EXPECT_TRUE(std::isnan(largest(sqrt(block + 1))));
}

}  // namespace
}  // namespace ulpine
