#include "tools/reduce/reduce.h"

#include <sys/wait.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/schemas/functions.h"
#include "ir/subgraphs.h"
#include "tools/bisect/suspect.h"
#include "tools/reduce/driver.h"
#include "tools/reduce/own_values.h"
#include "tools/reduce/user_test.h"

namespace ulpine {
namespace {

// An error this many sigmas out is plain to anyone, and shrinking must not make it less so.
constexpr double kPlainSigmas = 100;

size_t nodes_in(const Slice& slice) { return slice.subject->graph().nodes.size(); }

double furthest(const BackendTrial& trial) {
  double sigmas = 0;
  for (const OutputJudgement& output : trial.judgement.outputs) {
    if (output.verdict == Verdict::wrong) sigmas = std::max(sigmas, output.max_sigma);
  }
  return sigmas;
}

class Record {
 public:
  Record(Examiner& examiner, const TakeReduction& on_better, size_t nodes)
      : examiner_(examiner), on_better_(on_better), state_{.original_nodes = nodes} {}

  Reduction& state() { return state_; }

  void take(const Specimen& specimen, const BackendTrial& failure) {
    best_ = specimen;
    state_.test_case = examiner_.case_of(specimen.slice);
    state_.test_case.backends = {specimen.backend};
    state_.failure = failure;
    state_.repeats = examiner_.repeats();
    on_better_(state_);
  }

  void take_if_smaller(const Slice& slice, const BackendTrial& failure) {
    const std::scoped_lock lock(mutex_);
    if (nodes_in(slice) < nodes_in(best_.slice)) take({slice, best_.backend}, failure);
  }

  // Its outputs may first need shapes, to be valid ONNX.
  void shrink_best(OwnValues& own, const Criterion& criterion) {
    Runtime& runtime = examiner_.runtime();
    if (const auto whole = finish(Draft(best_.slice, best_.backend), runtime)) {
      if (const auto failure = criterion(*whole)) take(*whole, *failure);
    }
    const TakeSmaller keep = [&](const Specimen& specimen, const BackendTrial& failure) {
      take(specimen, failure);
    };
    shrink(best_, criterion, runtime, keep);
    own.replace(best_, criterion, runtime, keep);
  }

  const Specimen& best() const { return best_; }

  void conclude() {
    state_.finished = true;
    on_better_(state_);
  }

 private:
  Examiner& examiner_;
  const TakeReduction& on_better_;
  Reduction state_;
  Specimen best_;
  std::mutex mutex_;
};

// Holds candidates to one fault: its symptom, and its cure or else its operator.
class SameFault {
 public:
  SameFault(Probe& probe, const Symptom& symptom, const Suspect& suspect)
      : examiner_(probe.examiner()),
        symptom_(symptom),
        suspect_(suspect),
        op_(probe.node(suspect.group.back()).op),
        description_(examiner_.runtime().pool().describe(examiner_.backend())) {
    const Node& node = probe.node(suspect.group.back());
    if (suspect.culprit.kind == Culprit::Kind::passes || has_subgraph(node) ||
        is_local_function(node, probe.slicer().model().functions.get())) {
      op_.clear();
    }
    if (const std::optional<BackendSpec>& cure = suspect.culprit.cure) {
      cured_ = std::min(probe.judge(suspect.group, *cure).verdict(), Verdict::inconclusive);
    }
  }

  std::optional<BackendTrial> operator()(const Specimen& candidate) const {
    const std::vector<Node>& nodes = candidate.slice.subject->graph().nodes;
    if (!op_.empty() && std::ranges::count(nodes, op_, &Node::op) == 0) return {};
    BackendTrial trial = examiner_.judge(candidate.slice, candidate.backend);
    const bool same = symptom_.shown_by(trial) &&
                      is_misshapen(trial) == is_misshapen(suspect_.failure) &&
                      furthest(trial) >= std::min(kPlainSigmas, furthest(suspect_.failure) / 2);
    if (!same || !has_same_culprit(candidate)) return {};
    return trial;
  }

 private:
  bool has_same_culprit(const Specimen& candidate) const {
    const auto judge = [&](const BackendSpec& spec) {
      return examiner_.judge(candidate.slice, spec);
    };
    const BackendSpec plain = unoptimised(candidate.backend, description_);
    switch (suspect_.culprit.kind) {
      case Culprit::Kind::passes: {
        const PassSearch passes(candidate.backend, description_, symptom_);
        return judge(passes.without(suspect_.culprit.passes)).verdict() <= cured_;
      }
      case Culprit::Kind::optimiser: return judge(plain).verdict() <= cured_;
      case Culprit::Kind::kernel:
        return plain == candidate.backend || symptom_.shown_by(judge(plain));
      case Culprit::Kind::against: return examiner_.agrees_with_reference(candidate.slice);
      default: return true;
    }
  }

  Examiner& examiner_;
  const Symptom& symptom_;
  const Suspect& suspect_;
  std::string op_;  // empty where passes tell the fault, or where the node may be unwrapped
  const Description& description_;
  Verdict cured_ = Verdict::ok;
};

// What is left may need only some of the passes.
void narrow_culprit(Reduction& state, const Specimen& best, const Symptom& symptom,
                    Examiner& examiner) {
  if (!state.culprit) return;
  Culprit& culprit = *state.culprit;
  const Passes before = culprit.passes;
  PassSearch(best.backend, examiner.runtime().pool().describe(best.backend), symptom)
      .narrow(culprit, [&](const BackendSpec& spec) { return examiner.judge(best.slice, spec); });
  if (culprit.passes != before) state.original_passes = before;
}

void require_started(const TestRun& run) {
  constexpr int kCannotExecute = 126;
  constexpr int kNotFound = 127;
  const int status = WIFEXITED(run.wait_status) ? WEXITSTATUS(run.wait_status) : 0;
  if (status == kCannotExecute || status == kNotFound) {
    refuse("--test: the command cannot be run: {}", trim(run.last_output));
  }
}

}  // namespace

BackendTrial reduce(Examiner& examiner, OwnValues& own, const TakeReduction& on_better) {
  BackendTrial original = examiner.judge_whole().front();
  if (!is_finding(original.verdict())) return original;
  const Slice whole = examiner.choose_sample(original.sample);
  Record record(examiner, on_better, nodes_in(whole));
  record.take({whole, examiner.backend()}, original);
  if (nodes_in(whole) > 0) {
    const Symptom symptom(original, whole.subject->model());
    Probe probe(whole, examiner);
    probe.remember(probe.slicer().all(), original);
    probe.on_judged = [&](const Slice& slice, const BackendTrial& trial) {
      if (symptom.shown_by(trial)) record.take_if_smaller(slice, trial);
    };
    Reduction& state = record.state();
    const auto [suspect, more_faults] = find_cause(probe, SearchMode::uniform);
    state.more_faults = more_faults;
    state.culprit = suspect.culprit;
    if (suspect.culprit.kind != Culprit::Kind::backend) {
      state.suspect = probe.node(suspect.group.back());
    }
    record.take({probe.cut(suspect.group), examiner.backend()}, suspect.failure);
    record.shrink_best(own, SameFault(probe, symptom, suspect));
    narrow_culprit(state, record.best(), symptom, examiner);
  }
  record.conclude();
  return original;
}

BackendTrial reduce_by_test(Examiner& examiner, OwnValues& own, const std::string& command,
                            double timeout_seconds, const TakeReduction& on_better) {
  const auto run = [&](const Specimen& specimen) {
    examiner.count_run(nodes_in(specimen.slice));
    Case test_case = examiner.case_of(specimen.slice);
    test_case.backends = {specimen.backend};
    return run_user_test(command, test_case, examiner.runtime(), timeout_seconds);
  };
  // Not the command, which may hold tokens: this trial reaches pages.
  const std::string name = "--test";
  BackendTrial verdict{.backend = name};
  for (const int64_t sample : examiner.sample_numbers()) {
    const Specimen whole{examiner.choose_sample(sample), examiner.backend()};
    const TestRun first = run(whole);
    require_started(first);
    verdict = {.backend = name,
               .sample = sample,
               .message = fmt::format("the test {}", first.ending),
               .last_output = first.last_output};
    if (first.wait_status != 0) continue;

    verdict.judgement.verdict = Verdict::wrong;
    Record record(examiner, on_better, nodes_in(whole.slice));
    record.state().test = command;
    record.take(whole, {});
    record.shrink_best(own, [&](const Specimen& candidate) -> std::optional<BackendTrial> {
      // The test need not heed the spec, so it cannot vouch for another.
      if (candidate.backend != whole.backend || run(candidate).wait_status != 0) return {};
      return BackendTrial();
    });
    record.conclude();
    break;
  }
  return verdict;
}

}  // namespace ulpine
