#include "tools/programs/program_search.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "backend/runner.h"
#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/program/program_subject.h"
#include "tools/bisect/delta.h"

namespace ulpine {
namespace {

// A kind of edit that the tracer offers.
struct EditKind {
  std::string_view name;
  bool one_by_one = false;
};

constexpr auto kCuts = std::to_array<EditKind>({{"outputs"}, {"statements"}, {"language"}});
// The user's language comes first, as it may have no spelling that fails for a smaller module.
constexpr auto kShrinkings = std::to_array<EditKind>(
    {{"language"}, {"calls"}, {"outputs"}, {"statements"}, {"arguments"}, {"sizes", true}});
constexpr auto kBriefCuts =
    std::to_array<EditKind>({{"groups"}, {"statements"}, {"calls"}, {"outputs"}});
constexpr auto kBriefPolish = std::to_array<EditKind>({{"arguments"}, {"sizes", true}});
constexpr int kBriefTriesOfEachPolish = 3;

// The worker lists the steps that a compilation took in this file, and leaves out those in `skip`.
constexpr std::string_view kStepsFile = "steps.txt";

const Trace& trace_of(const Slice& slice) { return as_program(*slice.subject)->trace(); }

SubjectPtr outline_of(const Subject& program) {
  return onnx_subject({.graph = {.nodes = as_program(program)->trace().statements}});
}

// Steps stand among the passes for the search, but have a key of their own.
BackendSpec with_steps_apart(BackendSpec spec) {
  Passes& passes = spec.options["disable"];
  const auto is_step = [](const std::string& pass) { return pass.find(':') != std::string::npos; };
  for (const std::string& pass : passes) {
    if (is_step(pass)) spec.options["skip"].push_back(pass);
  }
  std::erase_if(passes, is_step);
  if (passes.empty()) spec.options.erase("disable");
  return spec;
}

class ProgramSearch {
 public:
  ProgramSearch(Examiner& examiner, const BackendTrial& original)
      : examiner_(examiner),
        whole_(examiner.choose_sample(original.sample)),
        symptom_(original, whole_.subject->model()),
        best_(whole_),
        failure_(original) {
    if (trace_of(whole_).is_kernel_test) {
      throw InputError("a kernel is never traced, so it has no statements to search",
                       "`ulpine check` judges it");
    }
  }

  const Slice& whole() const { return whole_; }
  const Slice& best() const { return best_; }
  std::function<void()> on_gain;

  // From now on the candidates are the traced statements, if those fail as the program does.
  bool leave_source() {
    const std::vector<size_t> wrong = {first_wrong_output()};
    return is_traced_ = adopt(as_program(*whole_.subject)->edited("traced", wrong));
  }

  // The same, but with only the statement that inner values have shown to be wrong, if it is
  // enough.
  bool leave_source_for_first_wrong() {
    const std::optional<Inside>& inside = failure_.judgement.inside;
    if (!inside || !inside->first_wrong) return false;
    const std::optional<Slice> prologue = up_to(inside->first_wrong->index);
    if (!prologue || trace_of(*prologue).statements.empty()) return false;
    Choice earlier(trace_of(*prologue).statements.size() - 1);
    std::iota(earlier.begin(), earlier.end(), 0);
    return is_traced_ = adopt(as_program(*prologue->subject)->edited("statements", earlier));
  }

  // The same, but with only those that bear on the wrong output, if they are enough.
  bool leave_source_for_less() {
    const std::vector<size_t> wrong = {output_at_fault()};
    const auto adopts = [&](std::string_view kind) {
      return adopt(as_program(*whole_.subject)->edited(kind, wrong));
    };
    if (leave_source_for_first_wrong()) return true;
    is_traced_ =
        !failure_.judgement.outputs.empty() && (adopts("ancestors") || adopts("connected"));
    return is_traced_ || leave_source();
  }

  // Drops the statements of all other operators, if it has these and more, and then still fails.
  void keep_only(const Names& ops) {
    const std::vector<Node>& statements = trace_of(best_).statements;
    const auto is_there = [&](const auto& op) {
      return std::ranges::count(statements, op, &Node::op);
    };
    Choice others;
    for (size_t i = 0; i < statements.size(); ++i) {
      if (std::ranges::count(ops, statements[i].op) == 0) others.push_back(i);
    }
    if (std::ranges::all_of(ops, is_there) && !others.empty())
      adopt(as_program(*best_.subject)->edited("statements", others));
  }

  void shrink(std::span<const EditKind> kinds) {
    for (size_t turn = 0, in_vain = 0; in_vain < kinds.size(); ++turn)
      in_vain = gains_by(kinds[turn % kinds.size()]) ? 0 : in_vain + 1;
  }

  // One round. Arguments and sizes do not tell bugs apart, so they get few tries.
  void shrink_briefly() {
    for (const EditKind& kind : kBriefCuts) gains_by(kind);
    for (const EditKind& kind : kBriefPolish) gains_by(kind, kBriefTriesOfEachPolish);
  }

  // Places among the statements of the whole program.
  NodeSet group() const {
    const Trace& trace = trace_of(best_);
    NodeSet places;
    if (is_traced_) {
      for (const Node& statement : trace.statements) places.push_back(statement.index);
    } else if (!trace.statements.empty()) {
      const int64_t maker =
          trace.makers.at(best_.subject->graph().outputs.at(first_wrong_output()).name);
      places.push_back(maker < 0 ? trace.statements.size() - 1 : maker);
    }
    return places;
  }

  BackendTrial failure() const {
    BackendTrial failure = failure_;
    std::ranges::copy(notes_, std::back_inserter(failure.judgement.notes));
    if (const size_t lost = as_program(*whole_.subject)->lost_edits(); lost > 0) {
      failure.judgement.notes.push_back(fmt::format(
          "eager mode crashed or hung on {} of its edits, so the search may have ended early",
          lost));
    } else if (!is_traced_) {
      failure.judgement.notes.emplace_back(
          "its traced statements do not fail, so the fault may be in how the framework captures "
          "the program; the suspect is only where the wrong value is made");
    }
    return failure;
  }

  bool fails_up_to(size_t place) {
    return is_traced_ && judge(up_to(place), /*hasty=*/true).has_value();
  }

  // The first stage that fails and, if that is the compiler's last, what in it.
  Culprit blame(bool names_lowerings = true) {
    const BackendSpec& backend = examiner_.backend();
    Description description = examiner_.runtime().pool().describe(backend);
    const auto modes = std::ranges::find(description.options, "mode", &OptionInfo::key);
    const auto passes = std::ranges::find(description.options, "disable", &OptionInfo::key);
    if (description.unoptimised.empty()) return {.kind = Culprit::Kind::kernel};
    if (passes == description.options.end()) {
      description.options.push_back(
          {.key = "disable", .choices = steps_on(backend), .list = true, .passes = true});
      return blame_among(backend, description);
    }
    if (modes == description.options.end()) return blame_among(backend, description);
    const Names& stages = modes->choices;  // from the last to the first
    auto stage = std::ranges::find(stages, option_text(backend, "mode"));
    if (stage == stages.end()) stage = stages.begin();
    BackendSpec earlier = backend;
    for (;; ++stage) {
      if (stage + 1 == stages.end()) return {.kind = Culprit::Kind::kernel};
      earlier.options["mode"] = {stage[1]};
      if (!symptom_.shown_by(judge_on(earlier))) break;
    }
    BackendSpec failing = backend;
    if (stage != stages.begin()) failing.options["mode"] = {*stage};
    notes_ = {fmt::format("the first stage that fails is {}, after {}", *stage, stage[1])};

    if (stage != stages.begin()) passes->choices.clear();
    // Of several cures the search takes the last, and a named step says more than a switch.
    std::ranges::move(steps_on(failing), std::back_inserter(passes->choices));
    const auto is_lowering = [](const std::string& step) { return step.starts_with("lowering:"); };
    if (!names_lowerings) std::erase_if(passes->choices, is_lowering);
    description.unoptimised = {{"mode", {stage[1]}}};
    Culprit culprit = blame_among(failing, description);
    if (culprit.kind != Culprit::Kind::passes) {
      if (!is_healthy(judge_on(earlier))) return {};
      return {.kind = Culprit::Kind::passes, .passes = {"stage:" + *stage}, .cure = earlier};
    }
    return culprit;
  }

 private:
  const std::optional<Slice>& up_to(size_t place) {
    const auto [known, fresh] = prologues_.try_emplace(place);
    const std::vector<size_t> last = {first_wrong_of_whole_, place};
    if (fresh) known->second = as_program(*whole_.subject)->edited("traced", last);
    return known->second;
  }

  Culprit blame_among(const BackendSpec& backend, const Description& description) {
    Culprit culprit =
        PassSearch(backend, description, symptom_).blame([&](const BackendSpec& spec) {
          return judge_on(with_steps_apart(spec));
        });
    if (culprit.cure) culprit.cure = with_steps_apart(*culprit.cure);
    return culprit;
  }

  size_t first_wrong_output() const {
    const std::vector<OutputJudgement>& outputs = failure_.judgement.outputs;
    if (outputs.empty()) return 0;
    return std::ranges::max_element(outputs, {}, &OutputJudgement::verdict) - outputs.begin();
  }

  // The effects are of all outputs, so if they are wrong, the first one that they name.
  size_t output_at_fault() const {
    const std::vector<OutputJudgement>& outputs = failure_.judgement.outputs;
    const size_t wrong = first_wrong_output();
    if (outputs.empty() || outputs[wrong].name != kEffects) return wrong;
    const auto place_of = [&](const OutputJudgement& output) {
      return outputs[wrong].problem.find("mode, " + output.name + " ");
    };
    const auto first = std::ranges::min_element(outputs, {}, place_of);
    return place_of(*first) == std::string::npos ? wrong : first - outputs.begin();
  }

  BackendTrial judge_on(const BackendSpec& spec) {
    const auto [known, fresh] = by_spec_.try_emplace(to_string(spec));
    if (fresh) known->second = examiner_.judge(best_, spec);
    return known->second;
  }

  Passes steps_on(const BackendSpec& spec) {
    examiner_.count_run(trace_of(best_).statements.size());
    const Observation seen =
        observe(*best_.subject, best_.inputs, spec, examiner_.runtime().pool(), {.dump_ir = true});
    const auto file = std::ranges::find(seen.ir, kStepsFile, &IrFile::name);
    Passes steps;
    if (file == seen.ir.end()) return steps;
    for (const std::string_view step : split_on(file->content, '\n')) {
      if (!step.empty()) steps.emplace_back(step);
    }
    return steps;
  }

  // The failure, if it is of the same kind.
  std::optional<BackendTrial> judge(const std::optional<Slice>& candidate, bool hasty = false) {
    if (!candidate) return {};
    const auto [known, fresh] = tried_.try_emplace(
        fmt::format("{}{}", fingerprint(candidate->inputs), candidate->subject->text()));
    if (!fresh) return known->second;
    BackendTrial trial = examiner_.judge(*candidate, examiner_.backend(), hasty);
    trial.assessment.reset();
    if (symptom_.shown_by(trial) && is_misshapen(trial) == is_misshapen(failure_))
      known->second = std::move(trial);
    return known->second;
  }

  bool adopt(const std::optional<Slice>& candidate) {
    std::optional<BackendTrial> failure = judge(candidate);
    if (!candidate || !failure) return false;
    best_ = *candidate;
    failure_ = std::move(*failure);
    by_spec_.clear();
    if (on_gain && is_traced_) on_gain();
    return true;
  }

  // Every edit makes the program smaller or plainer, so this ends.
  bool gains_by(const EditKind& kind, int tries = std::numeric_limits<int>::max()) {
    const Slice base = best_;
    const ProgramSubject& program = *as_program(*base.subject);
    const size_t count = program.count_edits(kind.name);
    return !take_most(count, kind.one_by_one ? 1 : count, 1, [&](const Choice& chosen) {
              return tries-- > 0 && adopt(program.edited(kind.name, chosen));
            }).empty();
  }

  Examiner& examiner_;
  Slice whole_;
  Symptom symptom_;
  Slice best_;
  BackendTrial failure_;
  size_t first_wrong_of_whole_ = first_wrong_output();
  bool is_traced_ = false;
  Names notes_;
  std::map<std::string, std::optional<BackendTrial>> tried_;
  std::map<size_t, std::optional<Slice>> prologues_;
  std::map<std::string, BackendTrial> by_spec_;  // of best_
};

}  // namespace

ProgramBisection bisect_program(Examiner& examiner) {
  ProgramBisection result{{.trials = examiner.judge_whole()}};
  Bisection& bisection = result.bisection;
  const BackendTrial& original = bisection.trials.front();
  bisection.subject = outline_of(*examiner.choose_sample(original.sample).subject);
  if (fails(original)) {
    ProgramSearch search(examiner, original);
    const bool is_traced = search.leave_source_for_first_wrong() || search.leave_source();
    if (is_traced) search.shrink(kCuts);
    if (const NodeSet group = search.group(); !group.empty()) {
      const Culprit culprit = search.blame();
      bisection.suspects = {{.group = group,
                             .failure = search.failure(),
                             .culprit = culprit,
                             .fails_alone = is_traced && group.size() == 1,
                             .fails_with_prologue = search.fails_up_to(group.back())}};
      bisection.more_faults =
          culprit.cure && !is_healthy(examiner.judge(search.whole(), *culprit.cure));
      result.smallest = search.best();
    }
  }
  bisection.repeats = examiner.repeats();
  bisection.runs = examiner.runs();
  return result;
}

BackendTrial reduce_program(Examiner& examiner, const TakeReduction& on_better) {
  BackendTrial original = examiner.judge_whole().front();
  if (fails(original))
    reduce_failed_program(examiner, original, {.looks_for_more = true}, on_better);
  return original;
}

void reduce_failed_program(Examiner& examiner, const BackendTrial& original,
                           const ProgramReduceOptions& options, const TakeReduction& on_better) {
  ProgramSearch search(examiner, original);
  const std::vector<Node>& statements = trace_of(search.whole()).statements;
  Reduction state{.original_nodes = statements.size()};
  search.on_gain = [&] {
    state.test_case = examiner.case_of(search.best());
    state.test_case.backends = {examiner.backend()};
    state.failure = search.failure();
    state.repeats = examiner.repeats();
    on_better(state);
  };
  search.on_gain();
  if (search.leave_source_for_less()) {
    search.on_gain();
    for (const Names& ops : options.suspected) search.keep_only(ops);
    options.is_brief ? search.shrink_briefly() : search.shrink(kShrinkings);
  }
  if (const NodeSet group = search.group(); !group.empty())
    state.suspect = statements.at(group.back());
  state.culprit = search.blame(/*names_lowerings=*/!options.is_brief);
  state.more_faults = options.looks_for_more && state.culprit->cure &&
                      !is_healthy(examiner.judge(search.whole(), *state.culprit->cure));
  state.finished = true;
  search.on_gain();
}

Reduction by_statements(Reduction reduction) {
  reduction.test_case.subject = outline_of(*reduction.test_case.subject);
  return reduction;
}

}  // namespace ulpine
