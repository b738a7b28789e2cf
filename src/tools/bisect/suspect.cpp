#include "tools/bisect/suspect.h"

#include <algorithm>
#include <array>

#include "backend/threads.h"
#include "frontends/onnx/onnx_subject.h"
#include "ir/types.h"

namespace ulpine {
namespace {

// Enough for the rest of a fused pattern.
constexpr size_t kNeighbours = 12;
constexpr int kMostFaultsPassedOver = 8;

JudgeOn on_nodes(Probe& probe, const NodeSet& nodes) {
  return [&](const BackendSpec& backend) { return probe.judge(nodes, backend); };
}

PassSearch pass_search(const Probe& probe, const Symptom& symptom) {
  const BackendSpec& backend = probe.examiner().backend();
  return {backend, probe.examiner().runtime().pool().describe(backend), symptom};
}

NodeSet surroundings(const Slicer& slicer, const NodeSet& group, const NodeSet& nodes) {
  NodeSet near = slicer.by_distance(group, nodes);
  near.resize(std::min(near.size(), group.size() + kNeighbours));
  std::ranges::sort(near);
  return near;
}

// One node that any backend can run, and that is not of the suspect's kind.
Slice simplest_model(const Node& suspect) {
  const Data x{Tensor::from_doubles(DType::f32, {4}, std::array{-1.5, 0.5, 2.0, -3.0})};
  Graph graph{.name = "simplest", .inputs = {{"x", type_of(x)}}, .outputs = {{"y", type_of(x)}}};
  graph.nodes = {{.op = suspect.op == "Relu" ? "Abs" : "Relu", .inputs = {"x"}, .outputs = {"y"}}};
  graph.types = {{"x", type_of(x)}, {"y", type_of(x)}};
  return {onnx_subject({.graph = std::move(graph), .opsets = {{"", 17}}}), {x}};
}

Culprit find_culprit(Probe& probe, const Symptom& symptom, const NodeSet& group) {
  Examiner& examiner = probe.examiner();
  if (examiner.judging().against && symptom.verdict() == Verdict::wrong &&
      examiner.agrees_with_reference(probe.cut(group))) {
    return {.kind = Culprit::Kind::against};
  }
  Culprit culprit = pass_search(probe, symptom).blame(on_nodes(probe, group));
  if (!probe.has_seen_health() &&
      symptom.shown_by(
          examiner.judge(simplest_model(probe.node(group.back())), examiner.backend()))) {
    return {.kind = Culprit::Kind::backend};
  }
  return culprit;
}

// The node and the passes that are named each rest on one run that passed.
bool rests_on_luck(Probe& probe, const Symptom& symptom, const NodeSet& group,
                   const Culprit& culprit) {
  Examiner& examiner = probe.examiner();
  const NodeSet others = subtract(group, {group.back()});
  return (!others.empty() &&
          examiner.passed_by_luck(probe.cut(others), examiner.backend(), symptom)) ||
         (culprit.cure && examiner.passed_by_luck(probe.cut(group), *culprit.cure, symptom));
}

bool is_masked(const Suspect& suspect, Probe& probe) {
  return suspect.failure.verdict() <= Verdict::wrong && !is_misshapen(suspect.failure) &&
         !probe.examiner().repeats().flaky() &&
         suspect.group.size() < probe.slicer().model().graph.nodes.size() &&
         probe.is_harmless(suspect.group);
}

// Whether the nodes are right with the suspect's cure, or else with its group left to the
// reference. A further pass that makes the same mistake there is added to the culprit.
bool explains(Suspect& suspect, Probe& probe, const NodeSet& nodes) {
  const std::optional<BackendSpec>& cure = suspect.culprit.cure;
  if (cure && is_healthy(probe.judge(nodes, *cure))) return true;
  if (is_finding(probe.judge_at_outputs(subtract(nodes, suspect.group)).verdict())) return false;
  const Symptom symptom(suspect.failure, probe.slicer().model());
  pass_search(probe, symptom).extend(suspect.culprit, on_nodes(probe, nodes));
  return true;
}

}  // namespace

Suspect find_suspect(Probe& probe, const NodeSet& nodes, SearchMode mode) {
  const Symptom symptom(probe.judge(nodes), probe.slicer().model());
  NodeSet group = find_group(probe, symptom, nodes, mode);
  if (!symptom.shown_by(probe.judge(group))) {
    probe.distrust_glances();
    group = find_group(probe, symptom, nodes, mode);
  }
  bool flaky = probe.examiner().turns_out_flaky(probe.cut(group), symptom.verdict());
  Culprit culprit;
  if (!flaky) {
    culprit = find_culprit(probe, symptom, group);
    flaky = rests_on_luck(probe, symptom, group, culprit);
  }
  if (flaky) {
    probe.forget_healthy();
    group = find_group(probe, symptom, nodes, mode);
    culprit = find_culprit(probe, symptom, group);
  }
  Suspect suspect{.group = group,
                  .failure = probe.judge(group),
                  .culprit = std::move(culprit),
                  .fails_alone = group.size() == 1};

  // The smallest group may be only the part of a pattern that a second pass fuses too.
  const NodeSet near = surroundings(probe.slicer(), group, nodes);
  if (suspect.culprit.cure && !is_healthy(probe.judge(near, *suspect.culprit.cure)) &&
      is_healthy(probe.judge(subtract(near, group)))) {
    pass_search(probe, symptom).extend(suspect.culprit, on_nodes(probe, near));
  }
  return suspect;
}

Cause find_cause(Probe& probe, SearchMode mode) {
  NodeSet rest = probe.slicer().all();
  const Symptom symptom(probe.judge(rest), probe.slicer().model());
  for (int passed = 0;; ++passed) {
    Suspect suspect = find_suspect(probe, rest, mode);
    if (suspect.culprit.kind == Culprit::Kind::backend) return {std::move(suspect)};
    NodeSet others = subtract(rest, suspect.group);
    if (passed == kMostFaultsPassedOver || !is_masked(suspect, probe) ||
        !symptom.shown_by(probe.judge_at_outputs(others)) ||
        !symptom.shown_by(probe.judge(others))) {
      const bool more_faults = !explains(suspect, probe, rest);
      return {std::move(suspect), more_faults};
    }
    rest = std::move(others);
  }
}

void fit_culprit_to_model(Suspect& suspect, Probe& probe) {
  const NodeSet all = probe.slicer().all();
  Culprit& culprit = suspect.culprit;
  if (culprit.passes.size() < 2 || !is_healthy(probe.judge(all, *culprit.cure))) return;
  const Symptom symptom(probe.judge(all), probe.slicer().model());
  pass_search(probe, symptom).narrow(culprit, on_nodes(probe, all));
}

void add_alternatives(Suspect& suspect, Probe& probe) {
  const Symptom symptom(suspect.failure, probe.slicer().model());
  Culprit& culprit = suspect.culprit;
  const PassSearch search = pass_search(probe, symptom);
  search.add_alternatives(culprit, on_nodes(probe, suspect.group));
  // Where the culprit's cure holds for the whole model, so must one that is offered in its place.
  const NodeSet all = probe.slicer().all();
  if (!culprit.alternatives.empty() && is_healthy(probe.judge(all, *culprit.cure))) {
    std::erase_if(culprit.alternatives, [&](const Passes& passes) {
      return !is_healthy(probe.judge(all, search.without(passes)));
    });
  }

  Examiner& examiner = probe.examiner();
  BackendSpec alone = examiner.backend();
  if ((suspect.culprit.kind == Culprit::Kind::passes && !examiner.repeats().flaky()) ||
      backend_kind(alone.name).worker == BackendKind::Worker::command ||
      threads_for(alone, examiner.runtime().environment().threads) == 1) {
    return;
  }
  alone.options["threads"] = {"1"};
  suspect.needs_threads = is_healthy(probe.judge(suspect.group, alone));
}

}  // namespace ulpine
