#include "judge/standard.h"

#include "base/error.h"
#include "base/random.h"
#include "judge/fallback.h"
#include "judge/lineage.h"
#include "judge/trial.h"
#include "judge/trust/trust.h"
#include "oracle/readings.h"

namespace ulpine {

Standard::Standard(const Case& test_case, const Sample& sample, Runtime& runtime)
    : runtime_(runtime),
      judging_(test_case.judging),
      inputs_(inputs_of(test_case, sample)),
      truth_(judging_.against ? std::nullopt : sample.expected),
      original_(test_case.subject),
      settings_{.seed = mix(judging_.seed, sample.number),
                .leeway = judging_.leeway,
                .max_undecided = judging_.max_undecided,
                .fallback = runtime_fallback(runtime.pool()),
                .hasty = judging_.hasty} {
  settings_.leeway.platform = judging_.platform.value_or(Platform::cpu);
  // Under other conditions, a mutant need not compute what its seed does.
  if (is_mutant(test_case) &&
      test_case.lineage->conditions == conditions_of(inputs_, judging_.leeway)) {
    original_ = test_case.lineage->seed;
    rewritten_ = test_case.lineage->rewritten;
    is_by_seed_ = true;
  }
}

Standard::Standard(const Standard& other, Platform platform)
    : runtime_(other.runtime_),
      judging_(other.judging_),
      inputs_(other.inputs_),
      truth_(other.truth_),
      platform_of_truth_(other.platform_of_truth_),
      original_(other.original_),
      rewritten_(other.rewritten_),
      is_by_seed_(other.is_by_seed_),
      settings_(other.settings_),
      lacked_(other.lacked_) {
  settings_.leeway.platform = platform;
}

std::shared_ptr<Standard> Standard::on(Platform platform, std::shared_ptr<Standard> standard) {
  platform = std::max(platform, standard->platform_of_truth_);
  const Judging& judging = standard->judging_;
  if (judging.platform || judging.tolerance || platform == standard->settings_.leeway.platform)
    return standard;
  return std::shared_ptr<Standard>(new Standard(*standard, platform));
}

size_t Standard::estimate_memory() const {
  if (!uses_reference()) return 0;
  return judging_.tolerance ? estimate_plain_memory(original_->model(), inputs_)
                            : ulpine::estimate_memory(original_->model(), inputs_);
}

void Standard::prepare() {
  if (!uses_reference() || lacked_) return;
  try {
    if (judging_.tolerance) {
      exact();
    } else {
      oracle(Basis::original).prepare();
    }
  } catch (const Unsupported& lack) {
    lacked_ = lack.what();
  }
}

void Standard::hold_against(const Observation& rival) {
  if (rival.verdict == Verdict::ok) truth_ = rival.outputs;
  platform_of_truth_ = rival.placement.platform;
}

std::optional<std::string> Standard::missing_truth() const {
  if (!judging_.against || truth_) return {};
  return fmt::format("{} gave no outputs to compare with", to_string(*judging_.against));
}

Standard::Ruling Standard::apply(std::span<const Data> got) {
  if (judging_.tolerance) return {by_tolerance(got).first};
  Ruling first{ask_oracle(Basis::original, got)};
  if (first.judgement.verdict == Verdict::ok || !rewritten_) return first;
  Ruling second{ask_oracle(Basis::rewritten, got), Basis::rewritten};
  return second.judgement.verdict < first.judgement.verdict ? second : first;
}

std::vector<Acceptance> Standard::accepted(std::span<const Data> got, Basis basis) {
  const auto memory = runtime_.reserve(estimate_memory());
  if (!judging_.tolerance) return oracle(basis).accepted(truth_.value_or(std::vector<Data>()), got);
  std::vector<Acceptance> outputs;
  for (const Data& truth : by_tolerance(got).second) {
    outputs.push_back(accepted_by_tolerance(truth, *judging_.tolerance));
  }
  return outputs;
}

Judgement Standard::suppose(const Leeway& leeway, std::span<const Data> got) const {
  OracleSettings settings = settings_;
  settings.leeway = leeway;
  settings.hasty = true;
  Oracle other(original_->model(), inputs_, std::move(settings));
  return truth_ ? other.compare(got, *truth_) : other.judge(got);
}

Oracle& Standard::oracle(Basis basis) {
  const bool original = basis == Basis::original;
  std::optional<Oracle>& oracle = original ? original_oracle_ : rewritten_oracle_;
  if (!oracle) oracle.emplace((original ? original_ : rewritten_)->model(), inputs_, settings_);
  return *oracle;
}

Judgement Standard::ask_oracle(Basis basis, std::span<const Data> got) {
  if (truth_) return oracle(basis).compare(got, *truth_);
  Judgement judgement = oracle(basis).judge(got);
  withdraw_blame_for_trusted((basis == Basis::original ? original_ : rewritten_)->graph(),
                             judgement);
  return judgement;
}

const ReferenceResult& Standard::exact() {
  if (!exact_) {
    exact_ = run_reference(original_->model(), inputs_, settings_.fallback, {}, &reading_);
  }
  return *exact_;
}

std::pair<Judgement, std::vector<Data>> Standard::by_tolerance(std::span<const Data> got) {
  const Model& model = original_->model();
  const auto against = [&](const std::vector<Data>& truth) {
    return judge_by_tolerance(model.graph.outputs, got, truth, *judging_.tolerance);
  };
  const auto outputs_under = [&](Reading& reading) {
    reading.shown = got;
    return run_reference(model, inputs_, settings_.fallback, {}, &reading).outputs;
  };
  const std::vector<Data>& usual = truth_ ? *truth_ : exact().outputs;
  if (got.empty()) return {{}, usual};
  if (truth_) return {against(usual), usual};
  auto [judgement, reading] = by_nearest_reading(
      {against(usual), reading_}, [&](Reading& other) { return against(outputs_under(other)); });
  judgement.trusted_nodes = exact().trusted_nodes;
  withdraw_blame_for_trusted(model.graph, judgement);
  return {std::move(judgement), reading.is_first() ? usual : outputs_under(reading)};
}

}  // namespace ulpine
