#include "tools/precision/search/strategy.h"

#include "base/error.h"

namespace ulpine::precision {
namespace {

constexpr int64_t kPredooSamples = 20'000;
// Enough elements to hide the cost of a call, and few enough to stay in the cache.
constexpr int64_t kElementsInCall = 1 << 17;
// With a budget below one in so many numbers, a survey of them all would leave too little.
constexpr int64_t kSparseShare = 2048;

class Sweep final : public Strategy {
 public:
  Sweep(const FloatGrid& grid, int64_t first) : grid_(grid), next_(first) {}

  void propose(Batch& batch, int64_t room) override {
    const FloatGrid grid = grid_;
    const int64_t first = next_;
    double* to = batch.own.data();
    for (int64_t i = 0; i < room; ++i) to[i] = grid.value(first + i);
    next_ += room;
    batch.count = room;
  }
  bool learns() const override { return false; }

 private:
  FloatGrid grid_;
  int64_t next_;
};

// The whole of a type includes its infinities and NaNs.
std::pair<int64_t, int64_t> places_to_sweep(const Domain& domain) {
  const FloatGrid& grid = domain.grid;
  const bool whole = domain.first == ~grid.last_finite() && domain.last == grid.last_finite();
  return whole ? std::pair(~grid.last(), 2 * (grid.last() + 1))
               : std::pair(domain.first, domain.size());
}

int64_t usual_evaluations(const MeasuredModel& target, const Method& method) {
  if (target.pointwise() && !method.is_predoo()) {
    return target.one_function && target.width == 1 ? 1 << 24 : 1 << 22;
  }
  int64_t weights = 0;
  for (const Initializer& weight : target.model.graph.initializers) weights += weight.value.size();
  const int64_t cost = target.elements * std::ssize(target.model.graph.nodes) + weights / 16;
  const int64_t most = target.stacking == Stacking::none ? 2000
                       : method.is_predoo()              ? kPredooSamples
                                                         : 1 << 16;
  return std::clamp<int64_t>((1 << 24) / std::max<int64_t>(cost, 1), 16, most) *
         sample_size(target);
}

// A program is called once for each set of tensors, however few numbers those hold.
int64_t most_evaluations(const MeasuredModel& target) {
  constexpr int64_t kMostCalls = 4096;
  if (!target.program) return INT64_MAX;
  return target.pointwise() ? std::max<int64_t>(kMostCalls * sample_size(target), 1 << 16)
                            : kMostCalls;
}

int64_t usual_batch(const MeasuredModel& target, const Method& method) {
  const int64_t fitting = std::max<int64_t>(kElementsInCall / target.elements, 1);
  if (method.is_predoo()) return std::min(fitting, 256 * sample_size(target));
  // The search learns only between calls.
  const int64_t rounds = target.pointwise() ? 32 : 128;
  const auto batch =
      static_cast<uint64_t>(std::clamp<int64_t>(method.evaluations / rounds, 1, fitting));
  // Kernels treat what does not fill a vector in another way.
  return std::max<int64_t>(std::bit_floor(batch), target.pointwise() ? 64 : 1);
}

}  // namespace

int64_t sample_size(const MeasuredModel& target) {
  return target.pointwise() ? element_count(target.first_searched()->shape) : 1;
}

std::vector<Metric> sought_metrics(const Method& method) {
  if (method.metric) return {*method.metric};
  return {kUlp, kAbsolute, kUlp, kRelative};
}

Plan make_plan(const MeasuredModel& target, const Method& asked) {
  Method method = asked;
  if (method.metric == kMeanAbsolute && !method.is_predoo()) {
    refuse("--metric mean-abs is for the random and guided strategies");
  }
  if (target.width == 0 && method.strategy != StrategyKind::search) {
    throw InputError(
        fmt::format("{}: every input is held at a given value, so --strategy has nothing to try",
                    target.name),
        "name the input to free it, as in --range NAME=-1:1");
  }
  if (target.width == 0) return {tensor_search(target, method), 1, 1, true};
  const bool one_number = target.pointwise() && target.width == 1;
  if (method.strategy == StrategyKind::exhaustive && !one_number) {
    throw InputError(
        fmt::format("{}: --strategy exhaustive needs a function of one number", target.name),
        target.pointwise()
            ? fmt::format("hold the other inputs, as in --range {}=3", target.inputs.back().name)
            : "leave --strategy out, to search");
  }
  if (method.evaluations == 0)
    method.evaluations = std::min(usual_evaluations(target, method), most_evaluations(target));
  if (one_number && !method.is_predoo()) {
    const Domain& domain = target.first_searched()->domain;
    const auto [first, count] = places_to_sweep(domain);
    if (method.strategy == StrategyKind::exhaustive || domain.size() <= method.evaluations) {
      const bool whole = method.strategy == StrategyKind::exhaustive || count <= method.evaluations;
      const int64_t total = whole ? count : domain.size();
      return {std::make_unique<Sweep>(domain.grid, whole ? first : domain.first), total,
              method.batch != 0 ? method.batch : std::min(kElementsInCall, (total + 63) / 64 * 64),
              true};
    }
  }
  int64_t batch = method.batch != 0 ? method.batch : usual_batch(target, method);
  if (target.stacking == Stacking::none) batch = 1;
  if (method.is_predoo()) {
    const int64_t size = sample_size(target);
    return {predoo(target, method), method.evaluations, (batch + size - 1) / size * size};
  }
  if (!one_number) return {tensor_search(target, method), method.evaluations, batch};
  const Domain& domain = target.first_searched()->domain;
  const bool sparse =
      domain.grid.dtype() == DType::f32 && method.evaluations < domain.size() / kSparseShare;
  return {(sparse ? peak_search : line_search)(domain, method), method.evaluations, batch};
}

}  // namespace ulpine::precision
