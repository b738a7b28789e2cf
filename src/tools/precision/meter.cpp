#include "tools/precision/meter.h"

#include "reference/interpreter.h"

namespace ulpine::precision {
namespace {

constexpr int kShadows = 4;
// So few shadows give only a rough spread, so float64 must be far better than what it measures.
constexpr double kNeededMargin = 1 << 14;
// About a second. The worst results are checked on top of it.
constexpr int64_t kMostMpfrWork = 1 << 17;

}  // namespace

std::vector<Truth> truth_of(const MeasuredModel& target, std::span<const Data> wide,
                            bool with_spread) {
  // That rule takes a sum for exact if it is short, as 1e30 + 1 is in float64.
  const Context context{.shadows = with_spread ? kShadows : 0,
                        .rules = Rules().without(Rule::exact_arithmetic)};
  const Interpretation run = interpret(target.wide, wide, context, {}, Rounding::everywhere);
  std::vector<Truth> truths(run.outputs.size());
  for (size_t i = 0; i < truths.size(); ++i) {
    const Value& value = run.outputs[i];
    if (value.kind != Value::Kind::tensor || !is_measured(target.model.graph.outputs[i].type.dtype))
      continue;
    Truth& truth = truths[i];
    truth.exact = convert(value.reference(), DType::f64);
    if (value.noisy()) truth.spread = spread_of(value);
    if (!value.doubts) continue;
    std::vector<double> exact = truth.exact.to_doubles();
    for (size_t k = 0; k < exact.size(); ++k) {
      if ((value.doubts.data<uint8_t>()[k] & (kUnspecified | kChoice | kRandom)) != 0)
        exact[k] = NAN;
    }
    truth.exact = Tensor::from_doubles(DType::f64, value.shape(), exact);
  }
  return truths;
}

Meter::Meter(const MeasuredModel& target, const Model& model, const Method& method,
             const Plan& plan)
    : target_(target),
      model_(model),
      method_(method),
      capacity_(plan.batch),
      rounding_stride_(target.pointwise() && !method.is_predoo()
                           ? std::min<int64_t>(plan.evaluations >> 19, 500) | 1
                           : 1),
      arbiter_(model),
      random_(mix(method.seed, 1)) {}

void Meter::take(const Round& round, Scores* scores) {
  const int64_t count = round.batch.count;
  findings_.evaluations += count;
  if (scores != nullptr) {
    for (std::vector<double>& column : *scores) column.assign(count, 0);
  }
  mark_skipped(round);
  for (size_t output = 0; output < round.truth.size(); ++output) {
    if (!round.truth[output].exact) continue;
    const FloatGrid grid(model_.graph.outputs[output].type.dtype);
    Stretch at{round, output, grid, round.truth[output].exact.size() / capacity_};
    for (; at.first < count * at.results; at.first += chunk_.size) {
      chunk_.size =
          static_cast<int>(std::min<int64_t>(Chunk::kCapacity, count * at.results - at.first));
      take_stretch(at, round.batch.unrounded ? nullptr : scores);
    }
  }
  if (round.batch.blind && target_.width > 0)
    take_input_rounding(round, round.batch.unrounded ? scores : nullptr);
}

// Candidates with an input that is not finite, or that is a subnormal which does not count.
void Meter::mark_skipped(const Round& round) {
  skipped_.clear();
  const int64_t count = round.batch.count;
  // Only a sweep, which is in order, has the first kind.
  const std::vector<double>& own = round.batch.own;
  if (own.empty() || (method_.subnormals && std::isfinite(own.front() + own[count - 1]))) return;
  skipped_.resize(count);
  for (size_t k = 0; k < target_.inputs.size(); ++k) {
    const SubjectInput& input = target_.inputs[k];
    if (!input.searched()) continue;
    const double* values = round.wide[k].tensor.data<double>();
    const auto is_skipped = [&](double x) {
      return !std::isfinite(x) || (!method_.subnormals && input.domain.grid.is_subnormal(x));
    };
    for (int64_t i = 0; i < count; ++i) {
      const double* first = values + (input.stacked ? i * input.size : 0);
      skipped_[i] |= std::any_of(first, first + input.size, is_skipped) ? 1 : 0;
    }
  }
}

void Meter::leave_out(const Stretch& at) {
  // A cast to 8 bits may saturate or not, so beyond their range either is right.
  for (int i = 0; is_measured_f8(at.grid.dtype()) && i < chunk_.size; ++i) {
    const double largest = at.grid.format().largest;
    const double edge = std::copysign(largest, chunk_.exact[i]);
    if (std::abs(chunk_.exact[i]) > largest &&
        (chunk_.got[i] == edge || !std::isfinite(chunk_.got[i])))
      chunk_.exact[i] = NAN;
  }
  if (skipped_.empty() && method_.subnormals) return;
  for (int i = 0; i < chunk_.size; ++i) {
    const int64_t candidate = at.results == 1 ? at.first + i : (at.first + i) / at.results;
    if ((!skipped_.empty() && skipped_[candidate] != 0) ||
        (!method_.subnormals && at.grid.is_subnormal(chunk_.exact[i]))) {
      chunk_.exact[i] = NAN;
    }
  }
}

void Meter::take_stretch(const Stretch& at, Scores* scores) {
  at.round.got[at.output].tensor.read(at.first, std::span(chunk_.got).first(chunk_.size));
  std::copy_n(at.round.truth[at.output].exact.data<double>() + at.first, chunk_.size,
              chunk_.exact.begin());
  leave_out(at);
  Tally tally = chunk_.compare(at.grid);
  if (settle_doubts(at, tally)) {
    leave_out(at);
    tally = chunk_.compare(at.grid);
  }
  findings_.all.add(tally);
  if (at.round.batch.blind) findings_.blind.add(tally);
  findings_.skipped += chunk_.size - tally.finite - tally.non_finite;
  note_records(at, tally);
  note_profile(at, tally);
  if (scores != nullptr) score(at, *scores);
}

// Says whether an exact value changed.
bool Meter::settle_doubts(const Stretch& at, const Tally& tally) {
  bool changed = false;
  if (const Tensor& spreads = at.round.truth[at.output].spread) {
    const double* spread = spreads.data<double>() + at.first;
    for (int i = 0; i < chunk_.size; ++i) {
      const double exact = chunk_.exact[i];
      const double measured = std::max(at.grid.step(exact), chunk_.errors[kAbsolute][i]);
      if (!(kNeededMargin * spread[i] > measured) ||
          !(std::abs(exact) - kNeededMargin * spread[i] < 2 * at.grid.format().largest)) {
        continue;
      }
      changed = true;
      if (ask_mpfr(at, i)) continue;
      chunk_.exact[i] = NAN;
      ++findings_.undecided;
    }
  } else if (tally.near_ties > 0 && target_.one_function && target_.width < 2) {
    // Ties of two operands are common, and true ones: float64 rounds arithmetic harmlessly.
    for (int i = 0; i < chunk_.size && arbiter_.work() < kMostMpfrWork; ++i) {
      if (is_near_tie(at.grid, chunk_.exact[i])) changed |= ask_mpfr(at, i);
    }
  }
  return changed;
}

bool Meter::ask_mpfr(const Stretch& at, int i) {
  if (arbiter_.work() >= kMostMpfrWork) return false;
  const std::optional<double> exact = arbiter_.exact(at.round.feed, at.output, at.first + i);
  if (!exact) return false;
  ++findings_.mpfr_checked;
  if (at.grid.round(*exact) != at.grid.round(chunk_.exact[i])) ++findings_.mpfr_corrected;
  chunk_.exact[i] = *exact;
  return true;
}

Witness Meter::witness(const Stretch& at, int i) const {
  Witness found{at.round.feed,  (at.first + i) / at.results,
                at.output,      (at.first + i) % at.results,
                at.results,     chunk_.got[i],
                chunk_.exact[i]};
  for (const Metric metric : kMetrics) {
    found.errors[metric] = chunk_.errors[metric][i] < 0 ? HUGE_VAL : chunk_.errors[metric][i];
  }
  return found;
}

void Meter::note_records(const Stretch& at, const Tally& tally) {
  for (const Metric metric : kMetrics) {
    std::optional<Witness>& worst = findings_.worst[metric];
    if (tally.finite == 0 || (worst && tally.most[metric] <= worst->errors[metric])) continue;
    int i = 0;
    while (chunk_.errors[metric][i] != tally.most[metric] || std::isnan(chunk_.exact[i])) ++i;
    worst = witness(at, i);
  }
  // Of those that are not finite, the one with the most ordinary input or answer says most.
  const double* own = at.round.batch.own.data();
  int plainest = -1;
  for (int i = 0; tally.non_finite > 0 && i < chunk_.size; ++i) {
    if (chunk_.errors[kUlp][i] >= 0) continue;
    const double size =
        std::abs(target_.pointwise() ? own[(at.first + i) * target_.width] : chunk_.exact[i]);
    const double oddness = std::min(std::max(size, 1 / size), 1e300);
    if (oddness < plainest_non_finite_) plainest = i;
    plainest_non_finite_ = std::min(plainest_non_finite_, oddness);
  }
  if (plainest >= 0) findings_.non_finite = witness(at, plainest);
}

void Meter::note_profile(const Stretch& at, const Tally& tally) {
  const double* positions = chunk_.exact.data();
  if (const SubjectInput* input = target_.first_searched()) {
    const Tensor& values = at.round.wide[input - target_.inputs.data()].tensor;
    const auto alike = [&](const Truth& truth) {
      return !truth.exact || (target_.pointwise() || truth.exact.shape() == values.shape());
    };
    if (std::ranges::all_of(at.round.truth, alike)) {
      positions = values.data<double>() + at.first;
      findings_.profile_axis = input->name;
    }
  }
  findings_.profile.add({positions, static_cast<size_t>(chunk_.size)}, chunk_, tally);
}

void Meter::score(const Stretch& at, Scores& scores) const {
  for (int i = 0; i < chunk_.size;) {
    const int64_t candidate = (at.first + i) / at.results;
    if (at.results == 1) {
      for (const Metric metric : kMetrics) {
        double* to = scores[metric].data() + candidate;
        for (int k = 0; k < chunk_.size; ++k) to[k] = std::max(to[k], chunk_.errors[metric][k]);
      }
      if (method_.metric == kMeanAbsolute) {
        std::copy_n(scores[kAbsolute].begin() + candidate, chunk_.size,
                    scores[kMeanAbsolute].begin() + candidate);
      }
      return;
    }
    const auto end =
        static_cast<int>(std::min<int64_t>(chunk_.size, (candidate + 1) * at.results - at.first));
    for (; i < end; ++i) {
      for (const Metric metric : kMetrics) {
        scores[metric][candidate] = std::max(scores[metric][candidate], chunk_.errors[metric][i]);
      }
      scores[kMeanAbsolute][candidate] +=
          std::max(chunk_.errors[kAbsolute][i], 0.0) / static_cast<double>(at.results);
    }
  }
}

// For every `stride`-th candidate, real numbers that round to it.
Batch Meter::real_inputs(const Batch& batch, int64_t stride) {
  if (batch.unrounded) return batch;
  Batch real{.count = (batch.count + stride - 1) / stride, .shared = batch.shared};
  const int64_t width = target_.width;
  real.own.resize((target_.pointwise() ? real.count : capacity_) * width);
  for (int64_t i = 0; i < real.count; ++i)
    std::copy_n(&batch.own[i * stride * width], width, &real.own[i * width]);
  for (const SubjectInput& input : target_.inputs) {
    const FloatGrid& grid = input.domain.grid;
    for (int64_t row = 0; input.searched() && row < (input.stacked ? real.count : 1); ++row) {
      for (double& x : std::span(input.stacked ? real.own : real.shared)
                           .subspan(row * width + input.offset, input.size)) {
        const double moved = x + (random_.uniform() - 0.5) * grid.step(x);
        // Below a power of two the steps are half as wide. A zero is rarely the rounding of
        // anything.
        if (x != 0) x = grid.round(moved) == x ? moved : (x + moved) / 2;
      }
    }
  }
  return real;
}

void Meter::take_input_rounding(const Round& round, Scores* scores) {
  const int64_t stride = rounding_stride_;
  const Batch real = real_inputs(round.batch, stride);
  const int64_t rows = target_.pointwise() ? real.count : capacity_;
  const std::vector<Truth> truth = truth_of(target_, target_.wide_feed(real, rows), false);
  for (size_t output = 0; output < truth.size(); ++output) {
    const Tensor& exact = truth[output].exact;
    const auto& [of_rounded, spread] = round.truth[output];
    if (!exact || exact.size() / rows != of_rounded.size() / capacity_) continue;
    const FloatGrid grid(model_.graph.outputs[output].type.dtype);
    Stretch at{round, output, grid, exact.size() / rows};
    for (; at.first < real.count * at.results; at.first += chunk_.size) {
      chunk_.size =
          static_cast<int>(std::min<int64_t>(Chunk::kCapacity, real.count * at.results - at.first));
      for (int i = 0; i < chunk_.size; ++i) {
        const int64_t place = (at.first + i) * stride;
        chunk_.got[i] = of_rounded.data<double>()[place];
        chunk_.exact[i] = exact.data<double>()[at.first + i];
        const bool unsure =
            spread && kNeededMargin * spread.data<double>()[place] > grid.step(chunk_.got[i]);
        if (unsure || std::isnan(chunk_.got[i]) ||
            (!skipped_.empty() && skipped_[place / at.results] != 0) ||
            (!method_.subnormals && grid.is_subnormal(chunk_.got[i]))) {
          chunk_.exact[i] = NAN;
        }
      }
      findings_.input_rounding.add(chunk_.compare(grid));
      const Tensor& got = round.got[output].tensor;
      if (stride == 1) got.read(at.first, std::span(chunk_.got).first(chunk_.size));
      for (int i = 0; stride > 1 && i < chunk_.size; ++i)
        chunk_.got[i] = got.double_at((at.first + i) * stride);
      findings_.total.add(chunk_.compare(grid));
      if (scores != nullptr) score(at, *scores);
    }
  }
}

void Meter::confirm(Witness& found) {
  const auto exact =
      arbiter_.exact(found.feed, found.output, found.candidate * found.results + found.element);
  if (!exact) return;
  ++findings_.mpfr_checked;
  chunk_.size = 1;
  chunk_.got[0] = found.got;
  chunk_.exact[0] = found.exact = *exact;
  found.by_mpfr = true;
  const Tally tally = chunk_.compare(FloatGrid(model_.graph.outputs[found.output].type.dtype));
  if (tally.finite == 1) found.errors = tally.most;
}

Findings Meter::finish() {
  for (std::optional<Witness>& worst : findings_.worst) {
    if (worst) confirm(*worst);
  }
  if (findings_.non_finite) confirm(*findings_.non_finite);
  return std::move(findings_);
}

}  // namespace ulpine::precision
