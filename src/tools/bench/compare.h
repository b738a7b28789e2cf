#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/bench/result.h"

namespace ulpine {

enum class Trend : uint8_t { unknown, same, better, worse };

// One benchmark, then and now.
struct BenchChange {
  std::string name;
  std::string backend;
  std::string old_verdict;  // empty if the old results lack it
  std::string new_verdict;  // the same for the new
  Trend speed = Trend::unknown;
  std::optional<double> old_seconds;
  std::optional<double> new_seconds;
  double threshold = 0;  // the ratio of medians, above 1, that noise could explain
  Trend accuracy = Trend::unknown;
  std::optional<double> old_error;  // the largest, over all outputs
  std::optional<double> new_error;
  std::string note;  // why the two may not be comparable
};

// Matched by name and backend: the new in their order, then those that are gone.
std::vector<BenchChange> compare_results(std::span<const BenchResult> old_results,
                                         std::span<const BenchResult> new_results);

// Empty unless outputs were judged.
std::optional<double> largest_error(const BenchResult& result);

}  // namespace ulpine
