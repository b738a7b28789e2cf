#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tools/precision/float_grid.h"

// How far results are from exact ones.
namespace ulpine::precision {

// The first three are of one result. The last is the mean over a candidate's results.
enum Metric : uint8_t { kAbsolute, kRelative, kUlp, kMeanAbsolute };
constexpr std::array<Metric, 3> kMetrics = {kAbsolute, kRelative, kUlp};
constexpr std::array<std::string_view, 4> kMetricNames = {"abs", "rel", "ulp", "mean-abs"};

using ByMetric = std::array<double, kMetrics.size()>;

struct Tally {
  int64_t finite = 0;      // results with an error, which the sums and maxima are over
  int64_t non_finite = 0;  // NaN or infinity, where that is not the rounded answer
  int64_t correct = 0;     // correctly rounded
  int64_t near_ties = 0;
  ByMetric sum{};
  ByMetric most{};

  void add(const Tally& other);
  // NaN without any result.
  double mean(Metric metric) const { return sum[metric] / static_cast<double>(finite); }
  double correct_share() const {
    return static_cast<double>(correct) / static_cast<double>(finite + non_finite);
  }
};

// A run of results, short enough to stay in the first cache.
struct Chunk {
  static constexpr int kCapacity = 512;
  using Column = std::array<double, kCapacity>;

  int size = 0;
  Column got;
  Column exact;  // NaN leaves a result out
  // 0 for a result that is left out, and -1 for one that is not finite.
  std::array<Column, kMetrics.size()> errors;

  // Fills `errors`, for results of that type.
  Tally compare(const FloatGrid& grid);
};

// Whether float64 cannot tell which way `exact` rounds.
bool is_near_tie(const FloatGrid& grid, double exact);

}  // namespace ulpine::precision
