#include "judge/inside/taps.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "frontends/onnx/model_family.h"
#include "judge/inside/tap_classes.h"
#include "oracle/error_sums.h"
#include "process/process.h"

namespace ulpine {
namespace {

constexpr int kQuickTries = 12;
constexpr int kThoroughTries = 48;
// No further compilation is begun after this.
constexpr double kQuickSeconds = 30;
// A search that is thorough, or that a verdict waits for, has longer. However slow, it gets to try
// all classes at once, and then each grade that is seldom fused.
constexpr double kLongSeconds = 180;
constexpr int kTriesAtAnyCost = 4;
// A run that this changes is not faithful.
constexpr RunOptions kTappedRun{.may_move_weights = true};
// Where two plain runs differ, a tapped one may differ by this many times as much.
constexpr double kTimesOwnDifference = 2;
// Runs that agree less than this differ by more than their order of rounding, as in a race.
constexpr double kLeastAgreementDb = 18;

// The largest of any float element. Infinite if anything else differs.
double difference(std::span<const Data> first, std::span<const Data> second) {
  double largest = 0;
  for (size_t i = 0; i < first.size(); ++i) {
    if (fingerprint(first.subspan(i, 1)) == fingerprint(second.subspan(i, 1))) continue;
    const Tensor& a = first[i].tensor;
    const Tensor& b = second[i].tensor;
    if (!a || !b || !is_float(a.dtype()) || a.shape() != b.shape()) return HUGE_VAL;
    for (int64_t at = 0; at < a.size(); ++at) {
      const double x = a.double_at(at);
      const double y = b.double_at(at);
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      largest = std::isnan(x - y) ? HUGE_VAL : std::max(largest, std::abs(x - y));
    }
  }
  return largest;
}

bool agree_roughly(const Data& first, const Data& second) {
  const Tensor& a = first.tensor;
  const Tensor& b = second.tensor;
  ErrorSums sums;
  for (int64_t at = 0; a && b && a.shape() == b.shape() && at < a.size(); ++at) {
    if (const double error = b.double_at(at) - a.double_at(at); std::isfinite(error))
      sums.add(error, a.double_at(at));
  }
  return sums.sqnr_db() >= kLeastAgreementDb;
}

bool is_faithful(const Observation& seen, const Observation& plain) {
  if (seen.verdict != Verdict::ok || plain.verdict != Verdict::ok) return false;
  const double apart = difference(plain.outputs, seen.outputs);
  if (plain.second_outputs.empty()) return apart == 0;
  const double own = difference(plain.outputs, plain.second_outputs);
  return std::isfinite(own) && apart <= kTimesOwnDifference * own &&
         std::ranges::equal(plain.outputs, plain.second_outputs, agree_roughly);
}

NamedValues shown_by(const Subject& tapped, Observation seen, const Observation& plain) {
  NamedValues values;
  const std::vector<ValueInfo>& outputs = tapped.graph().outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    // A backend may hold an inner value in another type or layout, and so show it wrongly.
    const Tensor& tensor = seen.outputs[i].tensor;
    if (i >= plain.outputs.size() && (!tensor || tensor.dtype() != outputs[i].type.dtype)) continue;
    values[outputs[i].name] = std::move(seen.outputs[i]);
  }
  return values;
}

}  // namespace

NamedValues faithful_part(const Subject& tapped, Observation seen, const Observation& plain) {
  return is_faithful(seen, plain) ? shown_by(tapped, std::move(seen), plain) : NamedValues();
}

SubjectPtr with_taps(const Subject& subject, const Names& taps) {
  Model model = subject.model();
  for (const std::string& name : taps)
    model.graph.outputs.push_back({name, model.graph.types.at(name)});
  return subject.changed_to(std::move(model));
}

std::vector<Names> taps_to_try(const Subject& subject, std::span<const Data> inputs) {
  std::vector<Names> sets;
  int grade = -1;
  for (const auto& [fusibility, values] : tap_classes(subject, inputs)) {
    if (std::exchange(grade, fusibility) != fusibility)
      sets.push_back(sets.empty() ? Names() : sets.back());
    sets.back().insert(sets.back().end(), values.begin(), values.end());
  }
  std::ranges::reverse(sets);
  return sets;
}

struct Tapper::Search {
  std::vector<TapClass> classes;
  PendingTaps pending{classes};
  Names kept;
  std::set<std::set<std::string>> asked;
  double seconds = 0;
  bool had_unfaithful = false;
};

Tapper::~Tapper() = default;

Tapper::Tapper(SubjectPtr subject, BackendSpec backend, Runtime& runtime, bool thorough,
               std::vector<std::vector<Data>> earlier)
    : subject_(std::move(subject)),
      backend_(std::move(backend)),
      runtime_(runtime),
      thorough_(thorough),
      earlier_(std::move(earlier)) {}

NamedValues Tapper::faithful_values(std::span<const Data> inputs, const Observation& plain,
                                    const Names& needed) {
  unfaithful_.clear();  // those of other inputs
  if (!search_) return search(inputs, plain, needed);
  if (!tapped_) return {};
  if (!runner_) runner_ = std::make_unique<Runner>(runtime_.pool(), backend_, *tapped_, kTappedRun);
  NamedValues values = faithful_part(*tapped_, runner_->run(inputs), plain);
  // A tap that changes a last bit in float32 may leave 16-bit outputs alone on most inputs.
  return values.empty() ? search(inputs, plain, needed) : values;
}

NamedValues Tapper::further_values(std::span<const Data> inputs, const Observation& plain) {
  NamedValues values;
  while (values.empty() && may_try(/*at_length=*/true)) values = try_next(inputs, plain);
  return values;
}

bool Tapper::had_candidates() const { return !search_->classes.empty(); }

// All classes at once, then each grade of fusibility, then halves of what is not faithful.
NamedValues Tapper::search(std::span<const Data> inputs, const Observation& plain,
                           const Names& needed) {
  search_ = std::make_unique<Search>(tap_classes(*subject_, inputs, needed));
  NamedValues values;
  while (may_try(thorough_)) {
    if (NamedValues more = try_next(inputs, plain); !more.empty()) values = std::move(more);
  }
  return values;
}

bool Tapper::may_try(bool at_length) const {
  const auto tries = std::ssize(search_->asked);
  if (search_->pending.empty() || tries >= (thorough_ ? kThoroughTries : kQuickTries)) return false;
  return at_length ? search_->seconds < kLongSeconds || tries < kTriesAtAnyCost
                   : search_->seconds < kQuickSeconds;
}

NamedValues Tapper::try_next(std::span<const Data> inputs, const Observation& plain) {
  const std::span<const TapClass> tried = search_->pending.take();
  Names taps = search_->kept;
  for (const TapClass& each : tried)
    taps.insert(taps.end(), each.values.begin(), each.values.end());
  // Once one half is kept, the other would only make up the whole again.
  if (search_->asked.emplace(taps.begin(), taps.end()).second) {
    const Stopwatch clock;
    runner_.reset();
    const SubjectPtr tapped = with_taps(*subject_, taps);
    Observation seen =
        Runner(runtime_.pool(), backend_, *tapped, kTappedRun).run_after(earlier_, inputs);
    search_->seconds += clock.seconds();
    if (seen.verdict == Verdict::timeout) {
      search_->pending = PendingTaps();
      return {};
    }
    if (is_faithful(seen, plain)) {
      search_->kept = std::move(taps);
      tapped_ = tapped;
      return shown_by(*tapped, std::move(seen), plain);
    }
    if (seen.verdict == Verdict::ok && !std::exchange(search_->had_unfaithful, true))
      unfaithful_ = shown_by(*tapped, std::move(seen), plain);
  }
  search_->pending.add_parts_of(tried);
  return {};
}

}  // namespace ulpine
