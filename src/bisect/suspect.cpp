#include "bisect/suspect.h"

#include <algorithm>

namespace ulpine {
namespace {

// Enough for the rest of a fused pattern.
constexpr size_t kNeighbours = 12;

JudgeOn on_nodes(Probe& probe, const NodeSet& nodes) {
  return [&](const BackendSpec& backend) { return probe.judge(nodes, backend); };
}

PassSearch pass_search(const Probe& probe, const Symptom& symptom) {
  const BackendSpec& backend = probe.examiner().backend();
  return {backend, probe.examiner().harness().pool().describe(backend), symptom};
}

NodeSet surroundings(const Slicer& slicer, const NodeSet& group, const NodeSet& nodes) {
  NodeSet near = slicer.by_distance(group, nodes);
  near.resize(std::min(near.size(), group.size() + kNeighbours));
  std::ranges::sort(near);
  return near;
}

}  // namespace

Suspect find_suspect(Probe& probe, const NodeSet& nodes, SearchMode mode) {
  const Symptom symptom(probe.judge(nodes), probe.slicer().model());
  NodeSet group = find_group(probe, symptom, nodes, mode);
  if (!symptom.shown_by(probe.judge(group))) {
    probe.distrust_glances();
    group = find_group(probe, symptom, nodes, mode);
  }
  if (probe.examiner().turns_out_flaky(probe.cut(group), symptom.verdict())) {
    probe.forget_healthy();
    group = find_group(probe, symptom, nodes, mode);
  }
  const PassSearch passes = pass_search(probe, symptom);
  Suspect suspect{.group = group,
                  .failure = probe.judge(group),
                  .culprit = passes.blame(on_nodes(probe, group)),
                  .fails_alone = group.size() == 1};

  // The smallest group may be only the part of a pattern that a second pass fuses too.
  const NodeSet near = surroundings(probe.slicer(), group, nodes);
  if (suspect.culprit.cure && !is_healthy(probe.judge(near, *suspect.culprit.cure)) &&
      is_healthy(probe.judge(subtract(near, group)))) {
    passes.extend(suspect.culprit, on_nodes(probe, near));
  }
  return suspect;
}

bool explains(Suspect& suspect, Probe& probe, const NodeSet& nodes) {
  const std::optional<BackendSpec>& cure = suspect.culprit.cure;
  if (cure && is_healthy(probe.judge(nodes, *cure))) return true;
  if (is_finding(probe.judge_at_outputs(subtract(nodes, suspect.group)).verdict())) return false;
  const Symptom symptom(suspect.failure, probe.slicer().model());
  pass_search(probe, symptom).extend(suspect.culprit, on_nodes(probe, nodes));
  return true;
}

void add_alternatives(Suspect& suspect, Probe& probe) {
  const Symptom symptom(suspect.failure, probe.slicer().model());
  pass_search(probe, symptom).add_alternatives(suspect.culprit, on_nodes(probe, suspect.group));
}

}  // namespace ulpine
