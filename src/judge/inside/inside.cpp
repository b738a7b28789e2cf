#include "judge/inside/inside.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "frontends/program/program_subject.h"
#include "ir/names.h"
#include "judge/inside/segments.h"
#include "judge/standard.h"
#include "oracle/comparison.h"
#include "reference/trusted.h"

namespace ulpine {
namespace {

// An `ok` that would miss a relative error this large is too blunt to rest on.
constexpr double kBluntestOk = 1e-3;

// Every segment is right, so an output that was undecided is right too, as sharply as its own was.
void decide_outputs(const SegmentsJudgement& segments, Judgement& judgement) {
  judgement.verdict = Verdict::ok;
  for (OutputJudgement& output : judgement.outputs) {
    const auto inner = segments.outputs.find(output.name);
    if (output.verdict == Verdict::inconclusive && inner != segments.outputs.end() &&
        (inner->second.verdict == Verdict::ok || is_all_rounding(inner->second))) {
      const std::optional<Accuracy> overall = output.accuracy;
      output = inner->second;
      if (!segments.takes_draws) output.accuracy = overall;
    }
    judgement.verdict = std::max(judgement.verdict, output.verdict);
  }
  judgement.verdict = std::max(judgement.verdict, gravest(judgement.outputs));
}

bool has_dead_layer(const Subject& subject) {
  const ProgramSubject* program = as_program(subject);
  return program != nullptr && !program->trace().dead_layer.empty();
}

// A node near a pole, or one that reads a draw, can be judged only from the backend's own operands.
Names operands_in_doubt(const Subject& subject, const Judgement& judgement) {
  if (judgement.verdict != Verdict::inconclusive) return {};
  const Graph& graph = subject.graph();
  std::set<std::string_view> doubted;
  for (const OutputJudgement& output : judgement.outputs) {
    if (output.verdict == Verdict::inconclusive) doubted.insert(output.doubt_node);
  }
  Names operands;
  for (const Node& node : graph.nodes) {
    if (!doubted.empty() && doubted.contains(trusted_label(node, node)))
      operands.insert(operands.end(), node.inputs.begin(), node.inputs.end());
    std::ranges::copy_if(node.outputs, std::back_inserter(operands),
                         [&](const std::string& name) { return is_drawn(subject, name); });
  }
  return operands;
}

// Empty at a trusted node that ONNX Runtime cannot run on the backend's values.
std::optional<SegmentsJudgement> walk(const Subject& subject, const Standard& standard,
                                      NamedValues seen, const std::set<std::string>& settled = {}) {
  try {
    return judge_segments(subject, standard.inputs(), std::move(seen), standard.settings(),
                          settled);
  } catch (const Unsupported&) {
    return {};
  }
}

// A run that is not faithful vouches for nothing, but a fault inside a fusion may show only there.
std::optional<SegmentsJudgement> fault_in_fuller_run(const Subject& subject,
                                                     const Standard& standard, NamedValues seen,
                                                     const std::set<std::string>& faithful) {
  if (seen.empty()) return {};
  std::optional<SegmentsJudgement> segments = walk(subject, standard, std::move(seen), faithful);
  if (!segments || !segments->inside.first_wrong) return {};
  segments->inside.faithful = false;
  segments->notes = {
      "the first wrong value is from a run that showed it, which changed the outputs; without "
      "that, the backend may take another path"};
  return segments;
}

std::optional<WrongPart> judge_seen(const Subject& subject, NamedValues seen, NamedValues fuller,
                                    Assessment& assessment) {
  const Graph& graph = subject.graph();
  const Standard& standard = *assessment.standard;
  const Observation& plain = assessment.observation;
  Judgement& judgement = assessment.judgement;
  if (seen.empty() && has_inner_outputs(graph)) seen = outputs_by_name(graph, plain.outputs);
  std::set<std::string> shown;
  for (const auto& [name, value] : seen) shown.insert(name);
  std::optional<SegmentsJudgement> walked;
  if (!seen.empty()) walked = walk(subject, standard, std::move(seen));
  if (!walked || !walked->inside.first_wrong) {
    if (auto fault = fault_in_fuller_run(subject, standard, std::move(fuller), shown))
      walked = std::move(fault);
  }
  if (!walked) return {};
  SegmentsJudgement& segments = *walked;
  if (segments.inside.first_wrong && judgement.verdict < Verdict::wrong) {
    judgement.verdict = Verdict::wrong;
    judgement.shadows = segments.shadows;
    judgement.provisional = segments.provisional;
  } else if (judgement.verdict == Verdict::inconclusive && !segments.disputes_trust) {
    decide_outputs(segments, judgement);
  }
  if (segments.takes_draws) segments.notes.emplace_back(kTakenAsDrawn);
  if (!plain.second_outputs.empty() && segments.inside.faithful) {
    segments.notes.emplace_back(
        "two runs differ, so inner values were taken from one that differs no more");
  }
  for (std::string& note : segments.notes) {
    if (std::ranges::count(judgement.notes, note) == 0) judgement.notes.push_back(std::move(note));
  }
  judgement.inside = std::move(segments.inside);
  return std::move(segments.wrong);
}

}  // namespace

bool has_inner_outputs(const Graph& graph) {
  return std::ranges::any_of(graph.outputs,
                             [&](const ValueInfo& output) { return is_read(graph, output.name); });
}

bool wants_inside(const Case& test_case, const Assessment& assessment, bool locates) {
  const Judgement& judgement = assessment.judgement;
  if (test_case.judging.inside == LookInside::never || judgement.outputs.empty() ||
      judgement.of_second_run || !assessment.standard->is_own_reference()) {
    return false;
  }
  if (test_case.judging.inside == LookInside::always) return true;
  if (is_finding(judgement.verdict)) return locates && judgement.verdict == Verdict::wrong;
  return judgement.verdict == Verdict::inconclusive || has_dead_layer(*test_case.subject) ||
         std::ranges::any_of(judgement.outputs, [](const OutputJudgement& output) {
           return output.detectable_relative > kBluntestOk;
         });
}

std::optional<WrongPart> look_inside(const Subject& subject, Tapper* tapper, Assessment& assessment,
                                     const std::function<bool(const Judgement&)>& is_undecided) {
  const Observation& plain = assessment.observation;
  if (tapper == nullptr) return judge_seen(subject, plain.inner, {}, assessment);
  const std::span<const Data> inputs = assessment.standard->inputs();
  Judgement& judgement = assessment.judgement;
  NamedValues seen = tapper->faithful_values(inputs, plain, operands_in_doubt(subject, judgement));
  if (seen.empty() && is_undecided(judgement)) seen = tapper->further_values(inputs, plain);
  if (seen.empty() && tapper->had_candidates()) judgement.inside = Inside();
  while (true) {
    auto wrong = judge_seen(subject, std::move(seen), tapper->take_unfaithful_values(), assessment);
    if (!is_undecided(judgement)) return wrong;
    seen = tapper->further_values(inputs, plain);
    if (seen.empty()) return wrong;
  }
}

}  // namespace ulpine
