#include "judge/exercise/exercise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/warnings.h"
#include "ir/operator_table.h"
#include "ir/walk.h"
#include "judge/exercise/input_changes.h"
#include "judge/fallback.h"
#include "judge/judge.h"
#include "judge/trial.h"
#include "oracle/oracle.h"
#include "reference/coverage.h"

namespace ulpine {
namespace {

// A search ends after this much work, which is about a second, or after this many tries. Counting
// work, not time, keeps the result the same on every machine.
constexpr int64_t kSearchWork = 500'000'000;
constexpr int kMostTries = 1500;
// A large model gets this many tries all the same.
constexpr int64_t kFewestTries = 12;
// Where there is little to change, as with one boolean input, the combinations soon run out.
constexpr size_t kTriesPerChange = 40;
constexpr int kMostChangesAtOnce = 3;
constexpr int64_t kLongestAxis = 1 << 16;
// Each quarters the floats that decide sizes, and halves the dimensions that we chose.
constexpr int kShrinkingSteps = 3;
constexpr int64_t kShortestShrunkAxis = 4;
constexpr int64_t kUnlimitedWork = std::numeric_limits<int64_t>::max();

bool is_flag(const ValueInfo& input) {
  const auto is_single = [](const Dim& dim) { return dim.size == 1; };
  return input.type.dtype == DType::boolean && !input.type.sequence && !input.type.optional &&
         input.type.shape && std::ranges::all_of(*input.type.shape, is_single);
}

bool has_generated_inputs(const Case& test_case) {
  return std::ranges::any_of(test_case.samples, [&](const Sample& sample) {
    return !missing_inputs(test_case.subject->model(), sample.given).empty();
  });
}

// Where doubt_vacuous_outputs() would make it inconclusive.
bool says_too_little(const Census& output, double max_undecided) {
  const int64_t idle = output.finite == 0 ? output.elements : output.nan;
  return static_cast<double>(idle) > max_undecided * static_cast<double>(output.elements);
}

// Whether the search would find nothing to change in a model without routes.
bool shows_good_inputs(const BackendTrial& trial, double max_undecided) {
  const auto has_numbers = [&](const OutputJudgement& output) {
    const int64_t finite = output.accuracy ? output.accuracy->elements : 0;
    return finite > 0 && static_cast<double>(output.elements - finite) <=
                             max_undecided * static_cast<double>(output.elements);
  };
  const std::vector<OutputJudgement>& outputs = trial.judgement.outputs;
  return trial.verdict() == Verdict::ok || (trial.verdict() == Verdict::wrong && !outputs.empty() &&
                                            std::ranges::all_of(outputs, has_numbers));
}

// Something that a sample should make happen.
struct Goal {
  Names deciders;         // the values of the main graph that it depends on
  bool is_route = false;  // only those are named: an empty output speaks for itself
  bool reached = false;
};

using Goals = std::map<std::string, Goal>;

Names deciders_of(const Route& route) {
  const Node& node = *route.outermost;
  if (!route.nested && is_any_op(node, {"If", "Where"})) return {node.inputs[0]};
  if (!route.nested && is_op(node, "Loop") && !node.inputs.empty() && !node.inputs[0].empty() &&
      (node.inputs.size() < 2 || node.inputs[1].empty())) {
    return {node.inputs[0]};
  }
  Names names = captured_names(node);
  std::ranges::copy_if(node.inputs, std::back_inserter(names), std::not_fn(&std::string::empty));
  return names;
}

// One set of inputs, and what the reference did with it.
struct Candidate {
  Sample sample;
  Goals goals;
  std::set<double> thresholds;
  int64_t work = 0;
  int64_t nan_operands = 0;
  bool finished = false;
  bool refused = false;
  bool is_hollow = false;  // an output is empty, and other inputs might fill it
  Names nan_outputs;

  bool sound() const { return finished && nan_outputs.empty(); }
};

class Search {
 public:
  Search(Case& test_case, Runtime& runtime)
      : test_case_(test_case),
        model_(test_case.subject->model()),
        runtime_(runtime),
        choices_(model_, test_case.samples.front().given),
        random_(test_case.judging.seed) {}

  // Gives the first sample's candidate.
  Candidate avoid_nan() {
    std::optional<Candidate> first;
    for (Sample& sample : test_case_.samples) {
      Candidate candidate = affordable(sample);
      if (candidate.refused) lengthen(candidate);
      if (candidate.finished && !candidate.sound() && !gave_up_) cure_nan(candidate);
      sample = candidate.sample;
      record(candidate);
      if (!first) first = std::move(candidate);
    }
    return std::move(*first);
  }

  void reach_goals(const Candidate& first) {
    // Judging will say why the reference cannot run it.
    if (!first.finished) return;
    begin(first);
    std::vector<Candidate> parents = {first};
    // A new route may hold further ones, and further thresholds.
    while (!open_deciders().empty() && find_new_goal(parents)) {
    }
    for (const auto& [phrase, goal] : goals_) {
      if (goal.is_route && is_open(goal)) test_case_.unreached.push_back(phrase);
    }
  }

  // Moves a sample whose outputs have elements to the front, and gives the routes that it misses.
  Names put_lively_sample_first() {
    std::vector<Sample>& samples = test_case_.samples;
    for (Sample& sample : samples) {
      const Candidate candidate = evaluate(sample, kUnlimitedWork);
      if (!candidate.finished) return {};
      if (!candidate.sound() || candidate.is_hollow) continue;
      std::swap(sample, samples.front());
      Names missed;
      for (const auto& [phrase, goal] : candidate.goals) {
        if (goal.is_route && is_open(goal)) missed.push_back(phrase);
      }
      return missed;
    }
    throw InputError("generated inputs leave its outputs NaN or empty, which would test nothing",
                     "give real ones with --input");
  }

  bool changed = false;

 private:
  Candidate evaluate(const Sample& sample, int64_t most_work) {
    Candidate candidate{sample};
    std::vector<Data> inputs;
    std::shared_ptr<void> memory;
    try {
      inputs = inputs_of(test_case_, sample);
      memory = runtime_.reserve(estimate_plain_memory(model_, inputs));
    } catch (const InputError&) {
      return candidate;
    }
    Coverage coverage =
        measure_coverage(model_, inputs, runtime_fallback(runtime_.pool()), most_work);
    candidate.thresholds = std::move(coverage.thresholds);
    candidate.work = coverage.work;
    candidate.nan_operands = coverage.nan_operands;
    candidate.finished = coverage.finished;
    candidate.refused = coverage.refused;
    for (const auto& [phrase, route] : coverage.routes) {
      candidate.goals[phrase] = {deciders_of(route), true, route.taken};
    }
    add_flag_goals(inputs, candidate.goals);
    for (size_t i = 0; i < coverage.outputs.size(); ++i) {
      const ValueInfo& output = model_.graph.outputs[i];
      const Census& census = coverage.outputs[i];
      if (census.elements > 0 || choices_.could_fill(output)) {
        candidate.goals["elements in " + output.name] = {{output.name}, false, census.elements > 0};
        candidate.is_hollow |= census.elements == 0;
      }
      if (says_too_little(census, test_case_.judging.max_undecided) &&
          !choices_.inputs_behind({&output.name, 1}).empty()) {
        candidate.nan_outputs.push_back(output.name);
      }
    }
    return candidate;
  }

  // A flag may choose between two results by Where, which is no route.
  void add_flag_goals(std::span<const Data> inputs, Goals& goals) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueInfo& input = model_.graph.inputs[i];
      if (!is_flag(input)) continue;
      for (const int value : {0, 1}) {
        goals[fmt::format("{} as {}", input.name, value)] = {
            {input.name}, false, inputs[i].tensor.integer_at(0) == value};
      }
    }
  }

  // NaN is as bad as not running, unless no inputs without it were found.
  bool counts(const Candidate& candidate) const {
    return candidate.sound() || (candidate.finished && gave_up_);
  }

  // Says whether the candidate reaches a goal that none has before.
  bool record(const Candidate& candidate) {
    thresholds_.insert(candidate.thresholds.begin(), candidate.thresholds.end());
    bool gains = false;
    for (const auto& [phrase, goal] : candidate.goals) {
      Goal& known = goals_.try_emplace(phrase, Goal{goal.deciders, goal.is_route}).first->second;
      if (!goal.reached || known.reached || !counts(candidate)) continue;
      known.reached = gains = true;
    }
    return gains;
  }

  bool is_open(const Goal& goal) const { return !goal.reached && choices_.decide(goal.deciders); }

  Names open_deciders() const {
    Names names;
    for (const auto& [phrase, goal] : goals_) {
      if (is_open(goal)) names.insert(names.end(), goal.deciders.begin(), goal.deciders.end());
    }
    return names;
  }

  void begin(const Candidate& start) {
    work_left_ = std::max(kSearchWork, kFewestTries * start.work);
    tries_left_ = kMostTries;
  }

  bool may_go_on(size_t turn, std::span<const InputChange> changes) const {
    return work_left_ > 0 && tries_left_ > 0 && turn < kTriesPerChange * changes.size();
  }

  // First each change by itself, and then several at random.
  Candidate vary(const Candidate& parent, std::span<const InputChange> changes, size_t turn) {
    Sample sample = parent.sample;
    // What is not changed keeps its elements, whatever number the sample gets.
    for (const std::string& name : missing_inputs(model_, sample.given)) {
      sample.given.draws.try_emplace(name, Draw{.sample = sample.number});
    }
    if (turn < changes.size()) {
      changes[turn](sample.given, random_);
    } else {
      for (int64_t i = random_.between(1, kMostChangesAtOnce); i > 0; --i) {
        changes[random_.between(0, std::ssize(changes) - 1)](sample.given, random_);
      }
    }
    Candidate child = evaluate(sample, work_left_);
    work_left_ -= child.work;
    --tries_left_;
    return child;
  }

  // Where values decide sizes, made-up ones can ask for far more work than real ones would.
  Candidate affordable(const Sample& sample) {
    const Names factors = choices_.factors_behind(size_deciders(model_));
    if (factors.empty()) return evaluate(sample, kUnlimitedWork);
    int64_t most_work = kSearchWork;
    for (const Initializer& weight : model_.graph.initializers) most_work += weight.value.size();
    if (Candidate usual = evaluate(sample, most_work); usual.work <= most_work) return usual;
    for (int step = 1; step <= kShrinkingSteps; ++step) {
      Sample smaller = sample;
      for (const std::string& input : factors)
        smaller.given.draws[input] = {sample.number, 0, std::pow(0.25, step)};
      for (const auto& [name, size] : choices_.sizes())
        smaller.given.sizes[name] = std::max(size >> step, std::min(size, kShortestShrunkAxis));
      Candidate candidate = evaluate(smaller, most_work);
      if (!candidate.sound() || candidate.is_hollow) continue;
      changed = true;
      return candidate;
    }
    return evaluate(sample, kUnlimitedWork);
  }

  // For an axis that is too short where inference cannot see it, as for a window in a branch.
  void lengthen(Candidate& candidate) {
    begin(candidate);
    for (int64_t factor = 4; factor <= kLongestAxis; factor *= 4) {
      for (const auto& [name, size] : choices_.sizes()) {
        if (size < 2 || size * factor > kLongestAxis || work_left_ <= 0) continue;
        Sample sample = candidate.sample;
        sample.given.sizes[name] = size * factor;
        Candidate longer = evaluate(sample, work_left_);
        work_left_ -= longer.work;
        if (!longer.finished) continue;
        candidate = std::move(longer);
        changed = true;
        return;
      }
    }
  }

  // Climbs towards fewer NaN anywhere in the model, as several inputs may each need a change.
  void cure_nan(Candidate& candidate) {
    const auto changes =
        list_input_changes(model_, choices_, choices_.inputs_behind(candidate.nan_outputs),
                           candidate.thresholds, ConstantFloats::forbidden);
    begin(candidate);
    Candidate best = candidate;
    for (size_t turn = 0; !best.sound() && may_go_on(turn, changes); ++turn) {
      Candidate child = vary(turn < changes.size() ? candidate : best, changes, turn);
      if (child.sound() || (child.finished && child.nan_operands < best.nan_operands)) {
        best = std::move(child);
      }
    }
    gave_up_ = !best.sound();
    if (gave_up_) return;
    candidate = std::move(best);
    changed = true;
  }

  bool find_new_goal(std::vector<Candidate>& parents) {
    const auto changes =
        list_input_changes(model_, choices_, choices_.inputs_behind(open_deciders()), thresholds_,
                           ConstantFloats::allowed);
    for (size_t turn = 0; may_go_on(turn, changes); ++turn) {
      const Candidate& parent = turn < changes.size()
                                    ? parents.back()
                                    : parents[random_.between(0, std::ssize(parents) - 1)];
      Candidate child = vary(parent, changes, turn);
      const bool gains = record(child);
      if (gains) keep(child, parents.front());
      // One that enters a branch and fails there may be a single change from passing it.
      if (gains || enters_new_route(child)) {
        parents.push_back(std::move(child));
        return true;
      }
    }
    return false;
  }

  bool enters_new_route(const Candidate& candidate) {
    bool fresh = false;
    for (const auto& [phrase, goal] : candidate.goals) {
      if (goal.reached && !goals_.at(phrase).reached) fresh |= entered_.insert(phrase).second;
    }
    return fresh;
  }

  // It takes the first sample's place if it does all that that one does.
  void keep(const Candidate& found, Candidate& first) {
    std::vector<Sample>& samples = test_case_.samples;
    const bool does_more = std::ranges::all_of(first.goals, [&](const auto& entry) {
      const auto same = found.goals.find(entry.first);
      return !entry.second.reached || (same != found.goals.end() && same->second.reached);
    });
    if (does_more) {
      samples.front().given = found.sample.given;
      first = found;
    } else {
      samples.push_back(
          {std::ranges::max(samples, {}, &Sample::number).number + 1, found.sample.given});
    }
    changed = true;
  }

  Case& test_case_;
  const Model& model_;
  Runtime& runtime_;
  OurChoices choices_;
  Random random_;
  Goals goals_;
  std::set<std::string> entered_;
  std::set<double> thresholds_;
  int64_t work_left_ = 0;
  int tries_left_ = 0;
  bool gave_up_ = false;  // on NaN
};

}  // namespace

bool avoid_nan(Case& test_case, Runtime& runtime) {
  if (!has_generated_inputs(test_case)) return false;
  Search search(test_case, runtime);
  search.avoid_nan();
  return search.changed;
}

bool exercise(Case& test_case, Runtime& runtime) {
  if (!has_generated_inputs(test_case)) return false;
  Search search(test_case, runtime);
  search.reach_goals(search.avoid_nan());
  return search.changed;
}

void exercise_for_mutants(Case& seed, Runtime& runtime) {
  if (!has_generated_inputs(seed)) return;
  Search search(seed, runtime);
  search.reach_goals(search.avoid_nan());
  for (const std::string& route : search.put_lively_sample_first())
    warn("mutants have one set of inputs, which does not reach {}", route);
}

Result exercise_and_judge(Case& test_case, Runtime& runtime, const JudgeOptions& options) {
  const Model& model = test_case.subject->model();
  if (has_routes(model) || std::ranges::any_of(model.graph.inputs, is_flag) ||
      !size_deciders(model).empty()) {
    // The search may need their custom operators.
    for (const BackendSpec& backend : test_case.backends) runtime.pool().start(backend);
    exercise(test_case, runtime);
    return judge(test_case, runtime, options);
  }
  Result result;
  try {
    result = judge(test_case, runtime, options);
  } catch (const InputError&) {
    if (!exercise(test_case, runtime)) throw;
    return judge(test_case, runtime, options);
  }
  const auto good = [&](const BackendTrial& trial) {
    return shows_good_inputs(trial, test_case.judging.max_undecided);
  };
  if (std::ranges::all_of(result.trials, good) || !exercise(test_case, runtime)) return result;
  return judge(test_case, runtime, options);
}

}  // namespace ulpine
