#include "judge/judge.h"

#include <algorithm>
#include <map>

#include "backend/runner.h"
#include "base/error.h"
#include "frontends/program/program_subject.h"
#include "inputs/dimension_clashes.h"
#include "ir/types.h"
#include "judge/assessment.h"
#include "judge/blame.h"
#include "judge/causes.h"
#include "judge/default_settings.h"
#include "judge/earlier_runs.h"
#include "judge/exercise/vacuous.h"
#include "judge/inside/inside.h"
#include "judge/programs/draws.h"
#include "judge/programs/weigh.h"
#include "judge/saturation.h"
#include "judge/standard.h"
#include "judge/trial.h"
#include "judge/trust/trust.h"
#include "oracle/comparison.h"
#include "process/process.h"

namespace ulpine {
namespace {

// A backend, or what was observed elsewhere.
struct Contender {
  const BackendSpec* backend = nullptr;
  BackendTrial blank{.backend = std::string(kGot)};
  std::unique_ptr<Runner> runner;
  std::unique_ptr<Tapper> tapper;
  std::vector<BackendTrial> trials;
  size_t gravest = 0;  // of `trials`
};

class Judge {
 public:
  Judge(const Case& test_case, Runtime& runtime, const JudgeOptions& options)
      : case_(test_case), runtime_(runtime), options_(options) {
    prepare_first_sample();
    if (test_case.backends.empty()) contenders_.push_back({options.observed_on});
    for (const BackendSpec& backend : test_case.backends) enter(backend, options.dump_ir);
    judged_ = contenders_.size();
    if (test_case.judging.against) enter(*test_case.judging.against, false);
  }

  // `elsewhere` is for a case without backends. Says whether every backend gave outputs.
  bool try_sample(size_t index, Observation elsewhere) {
    const Sample& sample = case_.samples[index];
    const std::shared_ptr<Standard> standard =
        first_ ? std::exchange(first_, nullptr) : standard_for(case_, sample, runtime_);
    const auto memory = runtime_.reserve(memory_for(*standard));
    std::vector<Observation> observations(contenders_.size());
    observations.front() = std::move(elsewhere);
    observe_all(sample, *standard, index + 1 == case_.samples.size(), observations);
    if (case_.judging.against) standard->hold_against(observations.back());

    bool finding = false;
    for (size_t i = 0; i < judged_; ++i) {
      if (options_.on_observation) options_.on_observation(index, observations[i]);
      Assessment assessment = assess_for(contenders_[i], sample, standard, observations[i]);
      finding |= is_finding(add_trial(contenders_[i], sample, std::move(assessment)));
    }
    const Observation& rival = observations.back();
    if (case_.judging.against && rival.verdict != Verdict::ok && !standard->lacked()) {
      if (is_finding(rival.verdict)) {
        finding = true;
        excuse_dimension_names(*case_.subject, standard->inputs(), *case_.judging.against,
                               runtime_);
      }
      record_failure(begin_trial(contenders_.back(), sample), rival);
    }
    if (finding && !standard->uses_reference()) {
      require_valid(case_.subject->model(), standard->inputs(), runtime_);
    }
    return std::ranges::max(observations, {}, &Observation::verdict).verdict == Verdict::ok;
  }

  Result finish() {
    Result result{runtime_.environment()};
    for (Contender& contender : contenders_) {
      doubt_vacuous_outputs(case_, contender.trials);
      std::ranges::move(contender.trials, std::back_inserter(result.trials));
    }
    return result;
  }

 private:
  // While the workers start, which enter() waits for.
  void prepare_first_sample() {
    if (case_.samples.empty()) return;
    try {
      first_ = standard_for(case_, case_.samples.front(), runtime_);
      memory_for(*first_);
    } catch (const InputError& error) {
      throw about_sample(error, case_, case_.samples.front());
    }
  }

  void enter(const BackendSpec& backend, bool dump_ir) {
    contenders_.push_back({&backend, blank_trial(backend, runtime_.pool()),
                           std::make_unique<Runner>(runtime_.pool(), backend, *case_.subject,
                                                    RunOptions{.dump_ir = dump_ir})});
  }

  // Samples mostly share their shapes, and so the estimate.
  size_t memory_for(const Standard& standard) {
    const Shapes shapes = shapes_of(standard.inputs());
    if (shapes != estimated_for_) estimate_ = standard.estimate_memory();
    estimated_for_ = shapes;
    return estimate_;
  }

  // The reference works meanwhile.
  void observe_all(const Sample& sample, Standard& standard, bool last_sample,
                   std::vector<Observation>& observations) {
    // What the reference refuses, such as an endless loop, a backend might never finish.
    std::stop_source refused;
    run_concurrently(contenders_.size() + 1, runtime_.overlap(), [&](size_t task) {
      if (task == 0) {
        try {
          if (!can_show_draws(case_)) standard.prepare();
          return;
        } catch (...) {
          refused.request_stop();
          throw;
        }
      }
      const WaitingUntil waiting(refused.get_token());
      auto& runner = contenders_[task - 1].runner;
      Observation& seen = observations[task - 1];
      const bool is_judged = runner && task <= judged_;
      if (runner) {
        seen = is_judged ? runner->run_after(sample.earlier, standard.inputs())
                         : runner->run(standard.inputs());
      }
      if (is_judged && sample.earlier.empty() && contenders_[task - 1].trials.empty()) {
        run_again(*runner, *contenders_[task - 1].backend, standard.inputs(), seen);
      }
      // Its worker can now serve the next spec of the same backend.
      if (last_sample) runner.reset();
    });
  }

  // Later samples are later runs anyway, and a command starts afresh each time.
  void run_again(Runner& runner, const BackendSpec& backend, std::span<const Data> inputs,
                 Observation& first) const {
    if (!case_.judging.runs_twice || first.verdict != Verdict::ok ||
        backend_kind(backend.name).worker == BackendKind::Worker::command) {
      return;
    }
    take_second_run(first, runner.run(inputs));
  }

  Assessment assess_for(const Contender& contender, const Sample& sample,
                        const std::shared_ptr<Standard>& standard, const Observation& seen) const {
    if (contender.backend != nullptr) {
      if (auto known = assess_as_drawn(case_, sample, standard, *contender.backend, seen, runtime_))
        return std::move(*known);
    }
    return assess(standard, seen);
  }

  void look_closer(Contender& contender, Assessment& assessment) const {
    // A program's taps take compilations of another program. bisect finds its faults.
    const bool locates = as_program(*case_.subject) == nullptr;
    std::optional<WrongPart> segment;
    if (wants_inside(case_, assessment, options_.explains && locates)) {
      if (contender.backend != nullptr && !contender.tapper) {
        contender.tapper = std::make_unique<Tapper>(case_.subject, *contender.backend, runtime_,
                                                    case_.judging.inside == LookInside::always,
                                                    case_.samples.front().earlier);
      }
      segment = look_inside(
          *case_.subject, contender.tapper.get(), assessment,
          [&](const Judgement& judgement) { return stays_undecided(*case_.subject, judgement); });
    }
    if (contender.backend != nullptr && computes_trusted_nodes(*contender.backend))
      withdraw_praise_for_trusted(case_.subject->graph(), assessment.judgement);
    // Reports show the first sample of each verdict in full, and seldom another.
    const bool is_new = std::ranges::count(contender.trials, assessment.judgement.verdict,
                                           &BackendTrial::verdict) == 0;
    if (options_.explains && is_new && !case_.judging.tolerance &&
        !assessment.judgement.outputs.empty()) {
      if (contender.backend != nullptr) {
        assessment.judgement.cause =
            setting_to_blame(*case_.subject, *contender.backend, assessment, runtime_.pool());
      }
      if (assessment.judgement.cause.empty())
        name_causes(case_.subject, contender.backend, segment, assessment);
    }
  }

  BackendTrial& begin_trial(Contender& contender, const Sample& sample) const {
    BackendTrial& trial = contender.trials.emplace_back(contender.blank);
    trial.sample = sample.number;
    trial.unreached = case_.unreached;
    trial.tolerance = case_.judging.tolerance;
    const ProgramSubject* program = as_program(*case_.subject);
    trial.of_kernel = program != nullptr && program->trace().is_kernel_test;
    if (sample.expected) trial.truth = kExpected;
    if (case_.judging.against) trial.truth = contenders_.back().blank.backend;
    return trial;
  }

  Verdict add_trial(Contender& contender, const Sample& sample, Assessment assessment) const {
    look_closer(contender, assessment);
    weigh_program(*case_.subject, assessment);
    BackendTrial& trial = begin_trial(contender, sample);
    trial.judgement = assessment.judgement;
    const Placement& placement = assessment.observation.placement;
    if (!placement.device.empty()) trial.device = placement.device;
    trial.precision = placement.precision;
    trial.platform = assessment.standard->settings().leeway.platform;
    if (!case_.not_given.empty()) {
      trial.judgement.notes.push_back(
          fmt::format("not given, and so not judged: {}", fmt::join(case_.not_given, ", ")));
    }
    if (!sample.earlier.empty() && is_finding(trial.verdict())) {
      trial.judgement.notes.push_back(fmt::format(
          "it fails after {} of the same compiled model on other inputs",
          sample.earlier.size() == 1 ? "an earlier run"
                                     : fmt::format("{} earlier runs", sample.earlier.size())));
    }
    trial.message = assessment.message;
    if (!assessment.standard->lacked()) trial.last_output = assessment.observation.last_output;
    trial.hint = hint_for(trial, contender.backend);
    weigh_dimension_names(contender.backend, assessment);
    BackendTrial& gravest = contender.trials[contender.gravest];
    if (options_.keeps_assessments &&
        (&gravest == &trial || gravity_of(trial) > gravity_of(gravest))) {
      gravest.assessment.reset();
      trial.assessment = std::make_shared<Assessment>(std::move(assessment));
      contender.gravest = contender.trials.size() - 1;
    }
    return trial.verdict();
  }

  std::string remedies_for_doubt(const Judgement& judgement) const {
    Names doubtful;
    bool some_decided = false;
    for (const OutputJudgement& output : judgement.outputs) {
      if (output.verdict == Verdict::inconclusive && is_undecided_by_values(output))
        doubtful.push_back(output.name);
      some_decided |= output.undecided < output.elements;
    }
    Names remedies;
    if (!doubtful.empty() && Dataflow(case_.subject->model()).follows_from_inputs(doubtful))
      remedies.emplace_back("try other inputs");
    if (some_decided) remedies.emplace_back("raise --max-undecided");
    if (remedies.empty()) return {};
    return fmt::format("{}{}", some_decided ? "nothing is wrong among the rest; " : "",
                       fmt::join(remedies, ", or "));
  }

  std::string hint_for(const BackendTrial& trial, const BackendSpec* backend) const {
    if (trial.verdict() == Verdict::timeout) return "if it is only slow, raise --timeout";
    if (trial.verdict() == Verdict::inconclusive &&
        std::ranges::any_of(trial.judgement.outputs, rests_on_trust)) {
      return "nothing is wrong among the rest; --against holds a trusted node to a second backend";
    }
    if (trial.verdict() == Verdict::inconclusive && !trial.judgement.outputs.empty()) {
      return remedies_for_doubt(trial.judgement);
    }
    if (trial.verdict() != Verdict::wrong || backend == nullptr) return {};
    return saturation_hint(case_.subject->model(), *backend, runtime_.environment());
  }

  void weigh_dimension_names(const BackendSpec* backend, const Assessment& assessment) const {
    const std::span<const Data> inputs = assessment.standard->inputs();
    if (!is_finding(assessment.judgement.verdict)) {
      return warn_of_clashes(case_.subject->model(), inputs, assessment.observation.outputs);
    }
    if (backend == nullptr) return;
    excuse_dimension_names(*case_.subject, inputs, *backend, [&](const Subject& unnamed) {
      return !is_finding(
          assess(assessment.standard, observe(unnamed, inputs, *backend, runtime_.pool()))
              .judgement.verdict);
    });
  }

  const Case& case_;
  Runtime& runtime_;
  const JudgeOptions& options_;
  std::vector<Contender> contenders_;  // those that are judged, then the one they are held against
  size_t judged_ = 0;
  std::shared_ptr<Standard> first_;
  std::optional<Shapes> estimated_for_;
  size_t estimate_ = 0;
};

Result judge_samples(const Case& test_case, Runtime& runtime, const JudgeOptions& options,
                     const std::function<Observation(const Sample&)>& elsewhere) {
  Judge judge(test_case, runtime, options);
  for (size_t i = 0; i < test_case.samples.size(); ++i) {
    const Sample& sample = test_case.samples[i];
    if (options.on_sample) options.on_sample(i);
    try {
      if (!judge.try_sample(i, elsewhere(sample)) && options.stops_without_outputs) break;
    } catch (const InputError& error) {
      throw about_sample(error, test_case, sample);
    }
  }
  return judge.finish();
}

}  // namespace

Result judge(const Case& test_case, Runtime& runtime, const JudgeOptions& options) {
  return judge_samples(test_case, runtime, options, [](const Sample& sample) {
    return Observation{.outputs = sample.got.value_or(std::vector<Data>())};
  });
}

BackendTrial judge_gravest(const Case& test_case, Runtime& runtime, const JudgeOptions& options) {
  return std::ranges::max(judge(test_case, runtime, options).trials, {}, &BackendTrial::verdict);
}

BackendTrial judge_observed(const Case& test_case, const Sample& sample, Observation observation,
                            Runtime& runtime, const JudgeOptions& options) {
  const auto given = [&](const Sample&) { return std::move(observation); };
  return judge_samples(with_only(test_case, sample), runtime, options, given).trials.front();
}

Result judge_recorded(const Case& test_case, const BackendTrial& blank,
                      std::vector<Observation> observations, Runtime& runtime,
                      const JudgeOptions& options) {
  Result result = judge_samples(test_case, runtime, options, [&](const Sample& sample) {
    return std::move(observations.at(&sample - test_case.samples.data()));
  });
  for (BackendTrial& trial : result.trials) name_after(blank, trial);
  return result;
}

std::shared_ptr<const Assessment> assessment_of(const Case& test_case, const BackendTrial& trial,
                                                Runtime& runtime) {
  if (trial.assessment) return trial.assessment;
  // The spec of a recorded run is only a name.
  if (test_case.backends.empty() && trial.backend != kGot) refuse("it ran elsewhere");
  const Sample& sample = *std::ranges::find(test_case.samples, trial.sample, &Sample::number);
  const Case alone = on_backend(with_only(test_case, sample), trial.backend);
  return judge(alone, runtime, {.keeps_assessments = true}).trials.front().assessment;
}

Result unsupported_result(std::span<const BackendSpec> backends, std::string_view lacked,
                          Runtime& runtime) {
  Result result{runtime.environment()};
  if (backends.empty()) result.trials.push_back({.backend = std::string(kGot)});
  for (const BackendSpec& backend : backends) {
    result.trials.push_back(blank_trial(backend, runtime.pool()));
  }
  for (BackendTrial& trial : result.trials) record_our_lack(trial, lacked);
  return result;
}

Case on_backend(Case test_case, std::string_view backend) {
  test_case.backends.clear();
  if (backend != kGot) test_case.backends = {parse_spec(backend)};
  if (backend != kGot && test_case.judging.against == test_case.backends.front())
    test_case.judging.against.reset();
  return test_case;
}

Case failing_part(const Case& test_case, const Result& result, std::string_view backend,
                  Runtime& runtime) {
  Case part = on_backend(
      {.subject = test_case.subject, .judging = test_case.judging, .lineage = test_case.lineage},
      backend);

  std::map<int64_t, const BackendTrial*> failing;
  for (const BackendTrial& trial : result.trials) {
    if (trial.backend == backend && is_finding(trial.verdict()))
      failing.emplace(trial.sample, &trial);
  }
  for (const Sample& sample : test_case.samples) {
    const auto trial = failing.find(sample.number);
    if (trial == failing.end()) continue;
    part.samples.push_back(
        part.samples.empty() ? self_contained_sample(test_case, *trial->second, runtime) : sample);
  }
  return part;
}

}  // namespace ulpine
