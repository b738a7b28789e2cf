#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/random.h"
#include "tools/precision/errors.h"
#include "tools/precision/measured_model.h"

// Ways to choose the inputs.
namespace ulpine::precision {

enum class StrategyKind : uint8_t { search, random, guided, exhaustive };
constexpr std::array<std::string_view, 4> kStrategyNames = {"search", "random", "guided",
                                                            "exhaustive"};

struct Method {
  StrategyKind strategy = StrategyKind::search;
  std::optional<Metric> metric;  // the one error to seek, in place of all three
  int64_t evaluations = 0;       // 0 for what suits the target
  int64_t batch = 0;             // candidates in one call; the same
  uint64_t seed = 0;
  bool subnormals = true;  // whether subnormal inputs and results count
  // Predoo's: the deviation of its draws, and what it adds to them.
  double scale = 1;
  std::vector<double> perturbations = {1e-4, 1e-6, 1e-8};

  bool is_predoo() const {
    return strategy == StrategyKind::random || strategy == StrategyKind::guided;
  }
  // The one by which the worst input is chosen.
  Metric main_metric() const { return metric.value_or(is_predoo() ? kAbsolute : kUlp); }
};

// Each candidate's largest error, by metric, and then its mean absolute error. For unrounded
// candidates, they include the rounding of the input.
using Scores = std::array<std::vector<double>, kMetricNames.size()>;

class Strategy {
 public:
  virtual ~Strategy() = default;

  // Writes at least one candidate and at most `room`, and sets the count.
  virtual void propose(Batch& batch, int64_t room) = 0;
  virtual bool learns() const { return true; }
  virtual void learn(const Batch&, const Scores&) {}
};

struct Plan {
  std::unique_ptr<Strategy> strategy;
  int64_t evaluations = 0;
  int64_t batch = 0;
  bool complete = false;  // it tries every input that there is
};

// The target must outlive it. Throws InputError if the method does not suit the target.
Plan make_plan(const MeasuredModel& target, const Method& method);

// For one number, on a small budget and on a large one; for several; and Predoo's two. `method` has
// its evaluations filled in.
std::unique_ptr<Strategy> peak_search(const Domain& domain, const Method& method);
std::unique_ptr<Strategy> line_search(const Domain& domain, const Method& method);
std::unique_ptr<Strategy> tensor_search(const MeasuredModel& target, const Method& method);
std::unique_ptr<Strategy> predoo(const MeasuredModel& target, const Method& method);

// How many candidates make one of Predoo's samples.
int64_t sample_size(const MeasuredModel& target);

// Each metric as often as the search is to seek it.
std::vector<Metric> sought_metrics(const Method& method);

// A signed distance between places, of which each order of magnitude below 2^bits is as likely.
inline int64_t random_stride(Random& random, int bits) {
  const uint64_t draw = random.bits();
  const int64_t order = int64_t{1} << ((draw & 0xffff) * bits >> 16);
  const int64_t size = order + (static_cast<int64_t>(draw >> 17) & (order - 1));
  return (draw & 0x10000) != 0 ? size : -size;
}

}  // namespace ulpine::precision
