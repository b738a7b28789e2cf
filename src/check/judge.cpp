#include "check/judge.h"

#include <algorithm>
#include <set>

#include "backend/process.h"
#include "backend/runner.h"
#include "base/error.h"
#include "base/random.h"
#include "check/blame.h"
#include "check/fallback.h"
#include "check/lineage.h"
#include "check/saturation.h"
#include "check/trial.h"
#include "check/vacuous.h"
#include "graph/dimension_clashes.h"
#include "graph/types.h"
#include "oracle/oracle.h"
#include "oracle/readings.h"
#include "reference/reference.h"

namespace ulpine {
namespace {

// What one sample's outputs are held to.
class Standard {
 public:
  // `lineage` is null unless the model is a mutant that computes what its seed does for `inputs`.
  Standard(const Case& subject, const Lineage* lineage, const Sample& sample,
           std::span<const Data> inputs, Harness& harness)
      : model_(lineage != nullptr ? *lineage->seed : *subject.model),
        rewritten_(lineage != nullptr ? lineage->rewritten.get() : nullptr),
        judging_(subject.judging),
        inputs_(inputs),
        settings_{.seed = mix(judging_.seed, sample.number),
                  .leeway = judging_.leeway,
                  .max_undecided = judging_.max_undecided,
                  .fallback = runtime_fallback(harness.pool()),
                  .hasty = judging_.hasty},
        uses_reference_(!judging_.tolerance || !(sample.expected || judging_.against)) {}

  const Model& model() const { return model_; }
  bool uses_reference() const { return uses_reference_; }
  const std::optional<std::string>& lacked() const { return lacked_; }

  // The work that can be done before there are outputs.
  void prepare() {
    if (!uses_reference_) return;
    try {
      if (judging_.tolerance) {
        exact_ = run_reference(model_, inputs_, settings_.fallback, {}, &reading_);
      } else {
        oracle_.emplace(model_, std::vector(inputs_.begin(), inputs_.end()), settings_).prepare();
      }
    } catch (const Unsupported& lack) {
      lacked_ = lack.what();
    }
  }

  // Without `truth`, against the reference.
  Judgement apply(std::span<const Data> got, const std::vector<Data>* truth) {
    if (oracle_) return ask_oracles(got, truth);
    const auto against = [&](const std::vector<Data>& outputs) {
      return judge_by_tolerance(model_.graph.outputs, got, outputs, *judging_.tolerance);
    };
    if (truth != nullptr) return against(*truth);
    Judgement judgement =
        by_nearest_reading({against(exact_.outputs), reading_}, [&](Reading& reading) {
          reading.shown = got;
          return against(run_reference(model_, inputs_, settings_.fallback, {}, &reading).outputs);
        }).judgement;
    judgement.trusted_nodes = exact_.trusted_nodes;
    return judgement;
  }

 private:
  Judgement ask_oracles(std::span<const Data> got, const std::vector<Data>* truth) {
    const auto ask = [&](Oracle& oracle) {
      return truth != nullptr ? oracle.compare(got, *truth) : oracle.judge(got);
    };
    Judgement first = ask(*oracle_);
    if (first.verdict == Verdict::ok || rewritten_ == nullptr) return first;
    if (!second_oracle_) {
      second_oracle_.emplace(*rewritten_, std::vector(inputs_.begin(), inputs_.end()), settings_);
    }
    Judgement second = ask(*second_oracle_);
    return second.verdict < first.verdict ? second : first;
  }

  const Model& model_;
  const Model* rewritten_;
  const Judging& judging_;
  std::span<const Data> inputs_;
  OracleSettings settings_;
  bool uses_reference_;
  std::optional<Oracle> oracle_;
  std::optional<Oracle> second_oracle_;
  ReferenceResult exact_;
  Reading reading_;  // of `exact_`
  std::optional<std::string> lacked_;
};

// A backend, or the outputs that were computed elsewhere.
struct Contender {
  const BackendSpec* backend = nullptr;
  BackendTrial blank{.backend = std::string(kGot)};
  std::unique_ptr<Runner> runner;
  std::vector<BackendTrial> trials;
};

class Judge {
 public:
  Judge(const Case& subject, Harness& harness)
      : case_(subject), harness_(harness), is_mutant_(is_mutant(subject)) {
    if (subject.backends.empty()) contenders_.emplace_back();
    for (const BackendSpec& backend : subject.backends) enter(backend);
    judged_ = contenders_.size();
    if (subject.judging.against) enter(*subject.judging.against);
  }

  void try_sample(const Sample& sample) {
    const std::vector<Data> inputs = inputs_of(case_, sample);
    const bool by_seed =
        is_mutant_ && case_.lineage->conditions == conditions_of(inputs, case_.judging.leeway);
    Standard standard(case_, by_seed ? case_.lineage.get() : nullptr, sample, inputs, harness_);
    const auto memory =
        harness_.reserve(standard.uses_reference() ? memory_for(standard.model(), inputs) : 0);
    const std::vector<Outcome> outcomes = run_all(sample, inputs, standard);

    const Outcome* rival = case_.judging.against ? &outcomes.back() : nullptr;
    for (size_t i = 0; i < judged_; ++i) {
      decide(begin_trial(contenders_[i], sample), outcomes[i], rival, sample, standard);
      explain(contenders_[i]);
      weigh_dimension_names(contenders_[i], outcomes[i], rival, sample, inputs, standard);
    }
    if (rival != nullptr && rival->verdict != Verdict::ok && !standard.lacked()) {
      if (is_finding(rival->verdict)) {
        excuse_dimension_names(*case_.model, inputs, *case_.judging.against, harness_);
      }
      record_failure(begin_trial(contenders_.back(), sample), *rival);
    }
    if (!standard.uses_reference() && has_finding(sample))
      require_valid(*case_.model, inputs, harness_);
  }

  Result finish() {
    Result result{harness_.environment()};
    for (Contender& contender : contenders_) {
      doubt_vacuous_outputs(case_, contender.trials);
      std::ranges::move(contender.trials, std::back_inserter(result.trials));
    }
    return result;
  }

 private:
  void enter(const BackendSpec& backend) {
    contenders_.push_back({&backend, blank_trial(backend, harness_.pool()),
                           std::make_unique<Runner>(harness_.pool(), backend, *case_.model)});
  }

  // Samples mostly share their shapes, and so the estimate.
  size_t memory_for(const Model& model, std::span<const Data> inputs) {
    std::string shapes;
    for (const Data& input : inputs) shapes += describe(input);
    if (shapes != estimated_for_) {
      estimate_ = case_.judging.tolerance ? estimate_plain_memory(model, inputs)
                                          : estimate_memory(model, inputs);
    }
    estimated_for_ = shapes;
    return estimate_;
  }

  std::vector<Outcome> run_all(const Sample& sample, std::span<const Data> inputs,
                               Standard& standard) {
    std::vector<Outcome> outcomes(contenders_.size());
    // What the reference refuses, such as an endless loop, a backend might never finish.
    std::stop_source refused;
    run_in_lanes(contenders_.size() + 1, harness_.overlap(), [&](size_t task) {
      if (task == 0) {
        try {
          return standard.prepare();
        } catch (...) {
          refused.request_stop();
          throw;
        }
      }
      const WaitingUntil waiting(refused.get_token());
      auto& runner = contenders_[task - 1].runner;
      outcomes[task - 1] = runner ? runner->run(inputs) : Outcome{.outputs = *sample.got};
      // Its worker can now serve the next spec of the same backend.
      if (&sample == &case_.samples.back()) runner.reset();
    });
    return outcomes;
  }

  BackendTrial& begin_trial(Contender& contender, const Sample& sample) const {
    BackendTrial& trial = contender.trials.emplace_back(contender.blank);
    trial.sample = sample.number;
    trial.unreached = case_.unreached;
    trial.tolerance = case_.judging.tolerance;
    if (sample.expected) trial.truth = kExpected;
    if (case_.judging.against) trial.truth = contenders_.back().blank.backend;
    return trial;
  }

  static void decide(BackendTrial& trial, const Outcome& outcome, const Outcome* rival,
                     const Sample& sample, Standard& standard) {
    if (standard.lacked()) return record_our_lack(trial, *standard.lacked());
    if (outcome.verdict != Verdict::ok) return record_failure(trial, outcome);
    if (rival != nullptr && rival->verdict != Verdict::ok) {
      trial.judgement.verdict = Verdict::inconclusive;
      trial.message = fmt::format("{} gave no outputs to compare with", trial.truth);
      return;
    }
    const std::vector<Data>* truth = sample.expected ? &*sample.expected : nullptr;
    try {
      trial.judgement = standard.apply(outcome.outputs, rival != nullptr ? &rival->outputs : truth);
    } catch (const Unsupported& lack) {
      record_our_lack(trial, lack.what());
    }
  }

  void explain(Contender& contender) const {
    BackendTrial& trial = contender.trials.back();
    if (trial.verdict() == Verdict::timeout) trial.hint = "if it is only slow, raise --timeout";
    if (trial.verdict() == Verdict::inconclusive && !trial.judgement.outputs.empty()) {
      trial.hint = "nothing is wrong among the rest; try other inputs, or raise --max-undecided";
    }
    if (trial.verdict() == Verdict::wrong && contender.backend != nullptr) {
      trial.hint = saturation_hint(*case_.model, *contender.backend, harness_.environment());
    }
  }

  void weigh_dimension_names(const Contender& contender, const Outcome& outcome,
                             const Outcome* rival, const Sample& sample,
                             std::span<const Data> inputs, Standard& standard) const {
    const Verdict verdict = contender.trials.back().verdict();
    if (!is_finding(verdict)) return warn_of_clashes(*case_.model, inputs, outcome.outputs);
    if (contender.backend == nullptr) return;
    excuse_dimension_names(*case_.model, inputs, *contender.backend, [&](const Model& unnamed) {
      BackendTrial again;
      decide(again, Runner(harness_.pool(), *contender.backend, unnamed).run(inputs), rival, sample,
             standard);
      return !is_finding(again.verdict());
    });
  }

  bool has_finding(const Sample& sample) const {
    return std::ranges::any_of(contenders_, [&](const Contender& contender) {
      return !contender.trials.empty() && contender.trials.back().sample == sample.number &&
             is_finding(contender.trials.back().verdict());
    });
  }

  const Case& case_;
  Harness& harness_;
  bool is_mutant_;
  std::vector<Contender> contenders_;  // those that are judged, then the one they are held against
  size_t judged_ = 0;
  std::optional<std::string> estimated_for_;
  size_t estimate_ = 0;
};

}  // namespace

Result judge(const Case& subject, Harness& harness, const std::function<void(size_t)>& on_sample) {
  Judge judge(subject, harness);
  for (size_t i = 0; i < subject.samples.size(); ++i) {
    if (on_sample) on_sample(i);
    try {
      judge.try_sample(subject.samples[i]);
    } catch (const InputError& error) {
      throw about_sample(error, subject, subject.samples[i]);
    }
  }
  return judge.finish();
}

BackendTrial judge_gravest(const Case& subject, Harness& harness) {
  return std::ranges::max(judge(subject, harness).trials, {}, &BackendTrial::verdict);
}

Result unsupported_result(std::span<const BackendSpec> backends, std::string_view lacked,
                          Harness& harness) {
  Result result{harness.environment()};
  if (backends.empty()) result.trials.push_back({.backend = std::string(kGot)});
  for (const BackendSpec& backend : backends) {
    result.trials.push_back(blank_trial(backend, harness.pool()));
  }
  for (BackendTrial& trial : result.trials) record_our_lack(trial, lacked);
  return result;
}

Case failing_part(const Case& subject, const Result& result, std::string_view backend) {
  Case part{.model = subject.model, .judging = subject.judging, .lineage = subject.lineage};
  if (backend != kGot) part.backends = {parse_spec(backend)};
  if (backend != kGot && part.backends.front() == part.judging.against) part.judging.against = {};

  std::set<int64_t> failing;
  for (const BackendTrial& trial : result.trials) {
    if (trial.backend == backend && is_finding(trial.verdict())) failing.insert(trial.sample);
  }
  std::ranges::copy_if(subject.samples, std::back_inserter(part.samples),
                       [&](const Sample& sample) { return failing.contains(sample.number); });
  return part;
}

}  // namespace ulpine
