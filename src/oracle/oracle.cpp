#include "oracle/oracle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <unordered_set>

#include "base/error.h"
#include "base/memory.h"
#include "ir/operator_table.h"
#include "oracle/comparison.h"
#include "oracle/known_methods.h"
#include "oracle/readings.h"
#include "oracle/stages.h"
#include "reference/engine/blocks.h"
#include "reference/interpreter.h"

namespace ulpine {
namespace {

// An error this far out at one stage will not pass the next, so only the last is worth running.
constexpr double kHopelessSigmas = 100;
// Below this many elements computed, more shadows cost too little to borrow sigmas instead.
constexpr int64_t kElementsOfACostlyRun = 1 << 20;
// The chance that Student's t with 4 degrees of freedom is beyond 8.
constexpr double kUnluckyShare = 1.3e-3;
// Shadows beyond what fits in this run in further rounds.
constexpr size_t kLockstepBytes = size_t{2} << 30;

// So many more wrong elements than chance explains cannot be bad luck with few shadows.
constexpr double kTimesChance = 20;

bool is_plainly_wrong(const OutputJudgement& output) {
  return output.max_sigma > kHopelessSigmas &&
         static_cast<double>(output.wrong) >
             kTimesChance * kUnluckyShare * static_cast<double>(output.elements);
}

// Whether an output is so far out, in most of its elements, that no later stage could pass it.
bool is_beyond_all_stages(const Judgement& judgement) {
  // The bias of the longest sum adds up to 10,000 sigmas, and among millions of elements four
  // shadows can make one sigma 100 times too small.
  constexpr double kCertainSigmas = 1e6;
  return std::ranges::any_of(judgement.outputs, [](const OutputJudgement& output) {
    return output.max_sigma > kCertainSigmas && std::isfinite(output.max_sigma) &&
           output.wrong > output.elements / 2;
  });
}

// A band that held such an error would be too wide to decide anything: 8 sigmas are 18 dB.
bool is_far_from_truth(const OutputJudgement& output) {
  constexpr double kLeastDecidedSqnr = 18;
  return output.verdict == Verdict::inconclusive && output.accuracy &&
         output.accuracy->sqnr_db < kLeastDecidedSqnr;
}

bool is_random(const OutputJudgement& output) {
  return output.verdict == Verdict::inconclusive && !output.undecided_reasons.empty() &&
         !is_undecided_by_values(output);
}

// The band of a difference between two results, which both round.
Band recentred(const Band& band, const Data& other) {
  Band result = band_around(other);
  result.overflow_node = band.overflow_node;
  result.doubt_node = band.doubt_node;
  result.has_copies = band.has_copies;
  result.path_uncertain = band.path_uncertain;
  for (size_t i = 0; i < result.parts.size(); ++i) {
    Band::Part& part = result.parts[i];
    if (i >= band.parts.size() || band.parts[i].centre.shape() != part.centre.shape()) {
      // The reference has no such tensor, so nothing is known of its rounding.
      part.doubts = with_doubt(Value(part.centre), kUnspecified).doubts;
      continue;
    }
    const Band::Part& exact = band.parts[i];
    part.doubts = exact.doubts;
    if (!exact.sigma) continue;
    part.sigma = tabulate(part.centre.shape(), [&](int64_t first, int count) {
      return std::numbers::sqrt2 * read_block(exact.sigma, first, count);
    });
  }
  return result;
}

// A margin cannot say all that a band knows. So where `got` is refused on other grounds, the margin
// is narrowed until it refuses that too.
Acceptance::Part accepted_part(const Band::Part& part, bool path_uncertain, const Tensor& got) {
  const Shape& shape = part.centre.shape();
  const double limit = kStages[kLastStage].limit;
  const bool comparable =
      got && got.shape() == shape && got.dtype() == part.dtype && !path_uncertain;
  Acceptance::Part result{part.dtype, part.centre, Tensor::zeros(DType::f64, shape)};
  const std::span margins(result.margin.data<double>(), result.margin.size());
  if (part.sigma) part.sigma.read(0, margins);
  for (int64_t i = 0; i < std::ssize(margins); ++i) {
    const uint8_t doubts = part.doubts ? part.doubts.data<uint8_t>()[i] : 0;
    const bool may_overflow = (doubts & (kMayBeInfinite | kOverflow)) != 0;
    const double band = limit * margins[i];
    const bool decided = doubts == 0 && !path_uncertain && std::isfinite(band);
    margins[i] = decided ? band : HUGE_VAL;
    if (comparable && (doubts != 0 || part.least || part.candidates)) {
      const double error = std::abs(got.double_at(i) - part.centre.double_at(i));
      const bool only_overflow = may_overflow && (doubts & ~(kMayBeInfinite | kOverflow)) == 0;
      if (only_overflow && std::isfinite(error) && error > band) margins[i] = band;
      if (is_ruled_out(part, got, i))
        margins[i] = std::isfinite(error) ? std::fmin(margins[i], error / 2) : 0;
    }
    if (!may_overflow && !may_be_singular(doubts)) continue;
    if (!result.may_overflow) result.may_overflow = Tensor::zeros(DType::boolean, shape);
    result.may_overflow.data<uint8_t>()[i] = 1;
  }
  return result;
}

std::unordered_set<std::string_view> results_of_moves(const Graph& graph) {
  std::unordered_set<std::string_view> names;
  for (const Node& node : graph.nodes) {
    if (is_kind(node, OpKind::move)) names.insert(node.outputs.begin(), node.outputs.end());
  }
  return names;
}

bool first_wraps_in_last_node(const Graph& graph, const std::string& output, const Band& band) {
  return !band.doubt_node.empty() && std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return is_any_op(node, {"Add", "Sub", "Mul"}) && node.outputs.front() == output &&
           band.doubt_node == fmt::format("{} ({})", node.label(), node.op);
  });
}

}  // namespace

struct Oracle::Stages {
  const std::vector<Band>& bands(size_t stage) {
    if (!known[stage]) known[stage] = run(stage);
    return *known[stage];
  }

  int lockstep_width(int shadows) const {
    const size_t budget = std::min(kLockstepBytes, memory_limit() / 2);
    const auto lane_bytes = static_cast<size_t>(peak_elements) * sizeof(double) * kWorkingCopies;
    int width = shadows;
    while (width > kStages[kFewShadows].shadows && width * lane_bytes > budget) width /= 2;
    return width;
  }

  std::vector<Band> run(size_t stage) {
    const int width = lockstep_width(kStages[stage].shadows);
    const int rounds = kStages[stage].shadows / width;
    const Bias bias = kStages[stage].bias;
    std::map<uint64_t, Tensor> drifts;
    Context context{
        .shadows = width,
        .leeway = settings.leeway,
        .rules = bias != Bias::none ? settings.rules : settings.rules.without(Rule::sum_bias),
        .reading = given_reading != nullptr ? given_reading : &first_reading,
        .rounded_inputs = settings.rounded_inputs,
        .samples_drift = bias == Bias::sampled};
    if (!kStages[stage].steps_flip) context.rules = context.rules.without(Rule::steps);
    if (rounds > 1) context.drifts = &drifts;

    const std::unordered_set<std::string_view> moved = results_of_moves(model.graph);
    std::vector<Band> result;
    for (int round = 0; round < rounds; ++round) {
      context.seed = mix(mix(settings.seed, stage), round);
      Interpretation outcome =
          interpret(model, inputs, context, settings.fallback, kStages[stage].rounding);
      peak_elements = std::max(peak_elements, outcome.peak_noisy_elements);
      if (kStages[stage].has_few_shadows())
        costly = outcome.noisy_elements >= kElementsOfACostlyRun;
      stepped[stage] = outcome.stepped;
      sampled_bias = std::max(sampled_bias, outcome.sampled_bias);
      trusted_nodes = std::move(outcome.trusted_nodes);
      for (size_t i = 0; i < outcome.outputs.size(); ++i) {
        // Backends take the same side of many steps at once, which shadows do not.
        Band band = band_of(outcome.outputs[i], context, !outcome.stepped);
        band.has_copies = moved.contains(model.graph.outputs[i].name);
        band.doubt_node = outcome.doubt_nodes[i];
        band.overflow_node = outcome.overflow_nodes[i];
        if (band.kind == Data::Kind::tensor && !is_float(band.parts[0].dtype))
          band.parts[0].wraps_here =
              first_wraps_in_last_node(model.graph, model.graph.outputs[i].name, band);
        if (round == 0) {
          result.push_back(std::move(band));
        } else {
          merge(result[i], band, round);
        }
      }
    }
    return result;
  }

  Band band_for(size_t stage, size_t output, std::span<const Data> other) {
    const Band& band = bands(stage)[output];
    return other.empty() ? band : recentred(band, other[output]);
  }

  Judgement judge_at(size_t stage, std::span<const Data> got, std::span<const Data> other) {
    const std::vector<Band>& all = bands(stage);
    const Criteria criteria{
        .limit = kStages[stage].limit,
        .max_undecided = settings.max_undecided,
        .unlucky_share = kStages[stage].has_few_shadows() && costly ? kUnluckyShare : 0,
        .nan_must_stay = !settings.leeway.allows(kLostNan),
        .zero_keeps_sign = settings.leeway.is_strict()};
    Judgement judgement{.shadows = stage == kLastOperatorOnly ? 0 : kStages[stage].shadows,
                        .trusted_nodes = trusted_nodes};
    for (size_t i = 0; i < all.size(); ++i) {
      const Band band = band_for(stage, i, other);
      judgement.outputs.push_back(
          compare_with_band(model.graph.outputs[i].name, band, got[i], criteria));
      if (judgement.outputs.back().verdict == Verdict::overflow &&
          judgement.overflow_node.empty()) {
        judgement.overflow_node = band.overflow_node;
      }
    }
    judgement.verdict = gravest(judgement.outputs);
    judgement.notes = notes_on(judgement.outputs);
    return judgement;
  }

  Judgement judge(std::span<const Data> got, std::span<const Data> other) {
    const size_t wanted = model.graph.outputs.size();
    if (got.size() != wanted || (!other.empty() && other.size() != wanted)) {
      refuse("the model has {} outputs, but there are {} to judge", wanted, got.size());
    }
    if (const size_t first = first_stage(model); first != kFewShadows) {
      Judgement glance = judge_at(first, got, other);
      if (glance.verdict == Verdict::ok && (first != kPooledShadow || is_clear(glance)))
        return glance;
      if (auto settled = by_sampled_bias(glance, got, other)) return *settled;
    }
    Judgement judgement = escalate(got, other);
    // Steps that may flip widen the band, in a quantised model beyond all use. But a backend
    // often flips none, and then its agreement with the reference says a great deal.
    if (judgement.verdict == Verdict::inconclusive &&
        std::ranges::none_of(judgement.outputs, is_random) &&
        !(costly && std::ranges::any_of(judgement.outputs, is_far_from_truth))) {
      Judgement unflipped = judge_at(kSameSteps, got, other);
      if (unflipped.verdict == Verdict::ok) return unflipped;
    }
    return judgement;
  }

  // One shadow cannot tell how near a step or a singularity is.
  bool is_clear(const Judgement& pooled) const {
    return !stepped[kPooledShadow] &&
           std::ranges::none_of(pooled.outputs, &OutputJudgement::undecided);
  }

  // The last stage costs 30 times the first, most of it for Rule::sum_bias. So for a result that
  // looks plainly wrong, a sample of that bias tells how much wider the last band could be: once
  // for an element, and once more as later sums add up what elements share.
  std::optional<Judgement> by_sampled_bias(const Judgement& so_far, std::span<const Data> got,
                                           std::span<const Data> other) {
    if (settings.hasty || std::ranges::none_of(so_far.outputs, is_plainly_wrong)) return {};
    Judgement judgement = judge_at(kSampledBias, got, other);
    if (judgement.verdict == Verdict::ok) return judgement;
    if (!costly || stepped[kSampledBias]) return {};
    const Criteria far{.limit = kHopelessSigmas * sampled_bias * sampled_bias};
    for (size_t i = 0; i < got.size(); ++i) {
      const OutputJudgement& output = judgement.outputs[i];
      // Further shadows may yet give noise to an element that is exact so far.
      const bool on_exact = std::isinf(output.max_sigma) && std::isfinite(output.max_abs_error);
      if (!is_plainly_wrong(output) || on_exact) continue;
      if (is_plainly_wrong(
              compare_with_band(output.name, band_for(kSampledBias, i, other), got[i], far)))
        return judgement;
    }
    return {};
  }

  Judgement escalate(std::span<const Data> got, std::span<const Data> other) {
    for (size_t stage = kFewShadows;;) {
      Judgement judgement = judge_at(stage, got, other);
      double furthest = 0;
      bool doubtful = false;
      for (size_t i = 0; i < got.size(); ++i) {
        const OutputJudgement& output = judgement.outputs[i];
        if (output.verdict == Verdict::wrong) furthest = std::max(furthest, output.max_sigma);
        doubtful |= output.spoiled != 0;
        // A disagreement on an uncertain path may be only the chance of few shadows.
        doubtful |= output.verdict == Verdict::inconclusive && (*known[stage])[i].path_uncertain;
      }
      if ((furthest == 0 && !doubtful) || stage == kLastStage) return judgement;
      if (costly && is_beyond_all_stages(judgement)) return judgement;
      if (settings.hasty && costly && std::ranges::any_of(judgement.outputs, is_plainly_wrong)) {
        judgement.provisional = true;
        return judgement;
      }
      if (costly && !stepped[stage] && stage == kFewShadows) {
        if (auto settled = by_sampled_bias(judgement, got, other)) return *settled;
      }
      stage = furthest > kHopelessSigmas ? size_t{kLastStage} : stage + 1;
    }
  }

  ReadJudgement judge_by_any_reading(std::span<const Data> got, std::span<const Data> other) {
    Judgement first = judge(got, other);
    const auto judge_under = [&](Reading& next, bool hasty) {
      next.shown = got;
      Stages again{model, inputs, settings, &next};
      again.settings.hasty = hasty;
      return again.judge(got, other);
    };
    ReadJudgement nearest = by_nearest_reading(
        {std::move(first), first_reading}, [&](Reading& next) { return judge_under(next, true); });
    if (nearest.judgement.provisional && !settings.hasty) {
      nearest.judgement = judge_under(nearest.reading, false);
    }
    std::ranges::copy(nearest.reading.notes(), std::back_inserter(nearest.judgement.notes));
    return nearest;
  }

  const Model& model;
  std::vector<Data> inputs;
  OracleSettings settings;
  Reading* given_reading = nullptr;
  Reading first_reading;
  std::array<std::optional<std::vector<Band>>, kStages.size()> known;
  std::vector<std::string> trusted_nodes;
  int64_t peak_elements = 0;
  bool costly = false;
  std::array<bool, kStages.size()> stepped{};
  double sampled_bias = 1;
};

Oracle::Oracle(const Model& model, std::vector<Data> inputs, OracleSettings settings)
    : stages_(new Stages{model, std::move(inputs), std::move(settings)}) {}

Oracle::~Oracle() = default;

void Oracle::prepare() { stages_->bands(first_stage(stages_->model)); }

Judgement Oracle::by_known_methods(Judgement direct, std::span<const Data> got,
                                   std::span<const Data> other) {
  if (direct.verdict != Verdict::wrong || stages_->settings.leeway.is_strict()) return direct;
  const Leeway& given = stages_->settings.leeway;
  const auto suppose = [&](const Leeway& leeway) {
    Stages lenient{stages_->model, stages_->inputs, stages_->settings};
    lenient.settings.leeway = leeway;
    lenient.settings.hasty = true;
    return lenient.judge_by_any_reading(got, other).judgement;
  };
  // Where only slight errors were wrong, a method clears them even if much is then undecided.
  std::optional<Judgement> undecided;
  for (const uint8_t methods : methods_worth_trying(stages_->model, given, direct)) {
    Leeway leeway = given;
    leeway.methods |= methods;
    Judgement judgement = suppose(leeway);
    if (judgement.verdict > Verdict::inconclusive) continue;
    std::ranges::move(notes_for(methods), std::back_inserter(judgement.notes));
    if (judgement.verdict == Verdict::ok) return judgement;
    if (!undecided && (methods & kFlushedFloat16) == 0) undecided = std::move(judgement);
  }
  if (undecided) return *std::move(undecided);
  return with_harmless_underflow(stages_->model.graph, direct, given, suppose).value_or(direct);
}

Judgement Oracle::judge(std::span<const Data> got) {
  return by_known_methods(stages_->judge_by_any_reading(got, {}).judgement, got, {});
}

Judgement Oracle::compare(std::span<const Data> got, std::span<const Data> other) {
  Judgement difference =
      by_known_methods(stages_->judge_by_any_reading(got, other).judgement, got, other);
  if (difference.verdict != Verdict::wrong || !stages_->first_reading.is_open()) return difference;
  // Two results may differ because each follows a reading of its own.
  if (judge(other).verdict == Verdict::wrong) return difference;
  Judgement alone = judge(got);
  return alone.verdict == Verdict::wrong ? difference : alone;
}

std::vector<Acceptance> Oracle::accepted(std::span<const Data> other, std::span<const Data> got) {
  // The first run measures the model, so that the last fits in memory.
  prepare();
  const bool chooses = !got.empty() && stages_->first_reading.is_open();
  Reading reading = chooses ? stages_->judge_by_any_reading(got, other).reading : Reading();
  Stages nearest{stages_->model, stages_->inputs, stages_->settings, &reading};
  nearest.peak_elements = stages_->peak_elements;
  std::vector<Acceptance> outputs;
  for (const Band& exact : (reading.is_first() ? *stages_ : nearest).bands(kLastStage)) {
    const Band band = other.empty() ? exact : recentred(exact, other[outputs.size()]);
    Acceptance& output = outputs.emplace_back(Acceptance{band.kind});
    const Data seen = outputs.size() <= got.size() ? got[outputs.size() - 1] : Data();
    for (const Band::Part& part : band.parts) {
      const size_t item = output.parts.size();
      output.parts.push_back(accepted_part(
          part, band.path_uncertain, item < seen.items.size() ? seen.items[item] : seen.tensor));
    }
  }
  return outputs;
}

}  // namespace ulpine
