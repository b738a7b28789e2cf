#include "judge/programs/weigh.h"

#include <algorithm>

#include "base/text.h"
#include "frontends/onnx/model_family.h"
#include "frontends/program/program_subject.h"
#include "ir/operator_table.h"
#include "judge/inside/segments.h"
#include "judge/standard.h"
#include "oracle/comparison.h"

namespace ulpine {
namespace {

// The rounding of a number that left the framework is not modelled, but it is never this large.
constexpr double kGrossErrorDb = 30;

std::vector<std::string_view> effect_lines(const Data& effects) {
  if (!effects.tensor) return {};
  return split_on({effects.tensor.data<const char>(), effects.tensor.byte_size()}, '\n');
}

std::string changed_effects(const Data& eager, const Data& got) {
  Names changes;
  const auto add = [&](const Data& these, const Data& others, std::string_view where) {
    const std::vector<std::string_view> known = effect_lines(others);
    for (const std::string_view line : effect_lines(these)) {
      if (std::ranges::count(known, line) == 0) changes.push_back(fmt::format("{}{}", where, line));
    }
  };
  add(got, eager, "unlike in eager mode, ");
  add(eager, got, "only in eager mode, ");
  return fmt::to_string(fmt::join(changes, "; "));
}

void withhold_verdict(Assessment& assessment, std::string why) {
  assessment.judgement = {.verdict = Verdict::inconclusive,
                          .notes = std::move(assessment.judgement.notes)};
  assessment.message = std::move(why);
}

void judge_eager_too(const ProgramSubject& program, Assessment& assessment) {
  const auto first_wrong = [&](const std::vector<Data>& outputs) {
    const std::vector<OutputJudgement> all = assessment.standard->apply(outputs).judgement.outputs;
    const auto found = std::ranges::find(all, Verdict::wrong, &OutputJudgement::verdict);
    return found != all.end() ? found->name : "";
  };
  const std::vector<Data>& eager = program.trace().eager;
  const bool alike = fingerprint(eager) == fingerprint(assessment.observation.outputs);
  if (alike && assessment.judgement.verdict != Verdict::wrong) return;
  std::string disputed = first_wrong(eager);
  if (disputed.empty()) return;
  const std::optional<std::vector<Data>> widened = program.widened();
  if (widened) disputed = first_wrong(*widened);
  if (!disputed.empty()) {
    return withhold_verdict(
        assessment,
        fmt::format("the reference disagrees with eager mode on {}, {}, so ulpine's lowering "
                    "may be at fault, and no backend is blamed",
                    disputed, widened ? "even in float64" : "which it cannot compute in float64"));
  }
  assessment.judgement.notes.emplace_back("eager mode is wrong here, but right in float64");
}

// The lowering's nodes mean nothing to the user.
void name_statement(const Trace& trace, const Graph& graph, FirstWrong& first) {
  const int64_t place = trace.makers.at(first.value.name);
  if (place < 0 || place >= std::ssize(trace.statements)) return;
  first.op = trace.statements[place].op;
  first.index = trace.statements[place].index;
  first.indices = {first.index};
  first.segment = {first.segment.back()};
  if (std::ranges::count(graph.outputs, first.value.name, &ValueInfo::name) == 0)
    first.value.name = "its result";
}

// A gradient that cancels to zero, as that of attention's key bias does, is all rounding. It is
// within its own band, and has no size to hold that to, so the other gradients lend theirs.
void settle_vanishing_gradients(Judgement& judgement) {
  const auto is_gradient = [](const OutputJudgement& output, Verdict verdict) {
    return output.verdict == verdict && output.name.find("gradient of ") != std::string::npos;
  };
  std::vector<double> bands;
  for (const OutputJudgement& output : judgement.outputs) {
    if (is_gradient(output, Verdict::ok)) bands.push_back(output.detectable);
  }
  if (judgement.verdict != Verdict::inconclusive || bands.empty()) return;
  std::ranges::sort(bands);
  int settled = 0;
  for (OutputJudgement& output : judgement.outputs) {
    if (is_gradient(output, Verdict::inconclusive) && is_all_rounding(output) &&
        output.max_abs_error <= bands[bands.size() / 2]) {
      output.verdict = Verdict::ok;
      ++settled;
    }
  }
  if (settled == 0) return;
  judgement.verdict = gravest(judgement.outputs);
  judgement.notes.push_back(fmt::format(
      "gradients that are no larger than their rounding, and err less than the others may: {}",
      settled));
}

// Outputs say nothing of what a dead layer hides.
bool is_hidden(const Trace& trace, const Judgement& judgement) {
  return !trace.dead_layer.empty() && judgement.verdict == Verdict::ok &&
         (!judgement.inside || judgement.inside->values == 0);
}

void weigh_dead_layer(const Trace& trace, Assessment& assessment) {
  if (trace.dead_layer.empty()) return;
  Judgement& judgement = assessment.judgement;
  std::string note =
      fmt::format("{} gives only zeros, which hides what comes before it", trace.dead_layer);
  if (is_hidden(trace, judgement))
    return withhold_verdict(assessment, note + ", and no inner value was seen");
  judgement.notes.push_back(std::move(note));
}

// A lowering, which may come without its program, has a random node for what it cannot compute.
void name_unknown_values(Judgement& judgement) {
  for (OutputJudgement& output : judgement.outputs) {
    if (!output.doubt_node.ends_with(", not known (RandomNormal)")) continue;
    output.doubt_node.erase(output.doubt_node.rfind(','));
    for (UndecidedCount& count : output.undecided_reasons) {
      if (count.reason.ends_with("random")) count.reason = "the reference does not know the value";
    }
  }
}

// The effects have such numbers as text.
bool is_gross(const OutputJudgement& output) {
  return output.verdict == Verdict::wrong && output.name != kEffects &&
         (!output.accuracy || output.accuracy->sqnr_db < kGrossErrorDb);
}

}  // namespace

bool stays_undecided(const Subject& subject, Judgement judgement) {
  if (const ProgramSubject* program = as_program(subject)) {
    settle_vanishing_gradients(judgement);
    if (is_hidden(program->trace(), judgement)) return true;
  }
  return judgement.verdict == Verdict::inconclusive;
}

void weigh_program(const Subject& subject, Assessment& assessment) {
  const ProgramSubject* program = as_program(subject);
  Judgement& judgement = assessment.judgement;
  name_unknown_values(judgement);
  // Only a lowering has that domain, and ONNX's readings mean nothing to its user.
  if (subject.model().opsets.contains(std::string(kOwnDomain))) {
    std::erase_if(judgement.notes, [](const std::string& note) {
      return note.find("several fair readings") != std::string::npos;
    });
  }
  if (program == nullptr || judgement.outputs.empty()) return;
  const Trace& trace = program->trace();
  std::ranges::copy(trace.unlowered, std::back_inserter(judgement.notes));
  if (judgement.inside && judgement.inside->first_wrong)
    name_statement(trace, subject.graph(), *judgement.inside->first_wrong);
  if (OutputJudgement& effects = judgement.outputs.back(); effects.name == kEffects) {
    effects = {.name = effects.name, .verdict = effects.verdict, .type = "of the calls"};
    effects.problem = changed_effects(trace.eager.back(), assessment.observation.outputs.back());
    if (effects.verdict == Verdict::ok) judgement.outputs.pop_back();
  }
  settle_vanishing_gradients(judgement);
  const bool is_random = std::ranges::any_of(
      trace.leaks, [](const std::string& leak) { return leak.ends_with("(undecided)"); });
  if (!trace.leaks.empty() && judgement.verdict <= Verdict::wrong &&
      (is_random || std::ranges::none_of(judgement.outputs, is_gross))) {
    return withhold_verdict(
        assessment,
        fmt::format("computed numbers leave the framework at {}, and the reference "
                    "cannot follow them{}",
                    fmt::join(trace.leaks, ", "), is_random ? "" : "; no error is gross"));
  }
  if (!assessment.standard->is_own_reference()) return;
  judge_eager_too(*program, assessment);
  weigh_dead_layer(trace, assessment);
}

}  // namespace ulpine
