#include "tools/bench/compare.h"

#include <algorithm>

namespace ulpine {
namespace {

// Two processes differ by this much, through the placing of memory, however steady each is.
constexpr double kLeastChange = 1.05;
// Another order of summation moves the largest error by less.
constexpr double kLeastErrorChange = 2;
constexpr double kMostNoise = 0.9;

Trend trend(double before, double after, double threshold) {
  if (after > before * threshold) return Trend::worse;
  return before > after * threshold ? Trend::better : Trend::same;
}

void compare_speed(const Latency& before, const Latency& after, BenchChange& change) {
  const bool slower = after.median > before.median;
  const double low_noise = slower ? before.noise : after.noise;
  const double high_noise = std::min(slower ? after.noise : before.noise, kMostNoise);
  change.threshold = std::max(kLeastChange, (1 + low_noise) / (1 - high_noise));
  change.speed = trend(before.median, after.median, change.threshold);
}

Trend accuracy_trend(const BenchResult& before, const BenchResult& after) {
  const std::optional<double> old_error = largest_error(before);
  const std::optional<double> new_error = largest_error(after);
  const bool failed = is_finding(before.trial.verdict());
  const bool fails = is_finding(after.trial.verdict());
  if (fails && !failed && old_error) return Trend::worse;
  if (failed && !fails && new_error) return Trend::better;
  if (!old_error || !new_error || before.case_digest != after.case_digest) return Trend::unknown;
  return trend(*old_error, *new_error, kLeastErrorChange);
}

std::optional<double> median_of(const BenchResult& result) {
  return result.metrics ? std::optional(result.metrics->latency.median) : std::nullopt;
}

BenchChange change_between(const BenchResult* before, const BenchResult* after) {
  const BenchResult& either = after != nullptr ? *after : *before;
  BenchChange change{either.name, either.trial.backend};
  if (before != nullptr) {
    change.old_verdict = before->verdict_name();
    change.old_seconds = median_of(*before);
    change.old_error = largest_error(*before);
  }
  if (after != nullptr) {
    change.new_verdict = after->verdict_name();
    change.new_seconds = median_of(*after);
    change.new_error = largest_error(*after);
  }
  if (before == nullptr || after == nullptr) return change;
  change.accuracy = accuracy_trend(*before, *after);
  if (before->metrics && after->metrics) {
    compare_speed(before->metrics->latency, after->metrics->latency, change);
    if (before->metrics->noisy() || after->metrics->noisy()) change.note = "too noisy";
  }
  if (before->threads != after->threads) change.note = "the number of threads differs";
  if (before->case_digest != after->case_digest) change.note = "the model or its data differ";
  return change;
}

const BenchResult* match(std::span<const BenchResult> results, const BenchResult& wanted) {
  const auto found = std::ranges::find_if(
      results, [&](const BenchResult& result) { return result.same_benchmark(wanted); });
  return found == results.end() ? nullptr : &*found;
}

}  // namespace

std::optional<double> largest_error(const BenchResult& result) {
  const std::vector<OutputJudgement>& outputs = result.trial.judgement.outputs;
  // Of an output with another shape or type, no element was compared.
  const auto compared = [](const OutputJudgement& output) { return output.problem.empty(); };
  if (outputs.empty() || !std::ranges::all_of(outputs, compared)) return {};
  return std::ranges::max(outputs, {}, &OutputJudgement::max_abs_error).max_abs_error;
}

std::vector<BenchChange> compare_results(std::span<const BenchResult> old_results,
                                         std::span<const BenchResult> new_results) {
  std::vector<BenchChange> changes;
  for (const BenchResult& result : new_results) {
    changes.push_back(change_between(match(old_results, result), &result));
  }
  for (const BenchResult& result : old_results) {
    if (match(new_results, result) == nullptr) changes.push_back(change_between(&result, nullptr));
  }
  return changes;
}

}  // namespace ulpine
