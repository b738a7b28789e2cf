#include "tools/bisect/probe.h"

#include <algorithm>

#include "base/error.h"
#include "judge/fallback.h"
#include "judge/judge.h"
#include "reference/reference.h"

namespace ulpine {

bool is_provisional(const BackendTrial& trial) {
  return trial.verdict() == Verdict::wrong && trial.judgement.provisional;
}

Probe::Probe(Slice whole, Examiner& examiner)
    : whole_(std::move(whole)),
      examiner_(examiner),
      slicer_(*whole_.subject),
      values_(slicer_, whole_.inputs, examiner.runtime()) {}

Slice Probe::cut(const NodeSet& nodes) {
  return nodes.size() == whole_.subject->graph().nodes.size() ? whole_ : values_.cut(nodes);
}

BackendTrial Probe::judge(const NodeSet& nodes, const BackendSpec& backend) {
  return judge(nodes, backend, false);
}

BackendTrial Probe::glance(const NodeSet& nodes) {
  return judge(nodes, examiner_.backend(), hasty_);
}

BackendTrial Probe::judge(const NodeSet& nodes, const BackendSpec& backend, bool hasty) {
  std::pair key(to_string(backend), nodes);
  {
    const std::scoped_lock lock(mutex_);
    const auto found = trials_.find(key);
    const bool proven = whole_is_proven_ && backend == examiner_.backend() &&
                        nodes.size() == whole_.subject->graph().nodes.size();
    if (found != trials_.end() && (hasty || proven || !is_provisional(found->second)))
      return found->second;
  }
  if (nodes.empty()) return {};
  const Slice slice = cut(nodes);
  BackendTrial trial = examiner_.judge(slice, backend, hasty);
  if (on_judged && backend == examiner_.backend() && !is_provisional(trial))
    on_judged(slice, trial);
  const std::scoped_lock lock(mutex_);
  // Its tensors are too large to keep for every set of nodes.
  (trials_[std::move(key)] = trial).assessment.reset();
  return trial;
}

BackendTrial Probe::judge_at_outputs(const NodeSet& nodes) {
  const std::vector<ValueInfo>& outputs = whole_.subject->graph().outputs;
  Names names = slicer_.gives(nodes);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::find(outputs, name, &ValueInfo::name) == outputs.end();
  });
  if (names.empty()) return {};
  return examiner_.judge(values_.cut(nodes, names), examiner_.backend());
}

bool Probe::is_harmless(const NodeSet& nodes) {
  const Slice part = cut(nodes);
  const std::optional<std::vector<Data>> given = examiner_.outputs_for(part);
  if (!given) return false;
  NamedValues values = outputs_by_name(part.subject->graph(), *given);

  const Names outputs = slicer_.gives(slicer_.all());
  Names later = outputs;
  std::erase_if(later, [&](const std::string& name) { return values.contains(name); });
  const Slice rest = values_.cut(subtract(slicer_.all(), nodes), later, values);
  Runtime& runtime = examiner_.runtime();
  try {
    values.merge(outputs_by_name(
        rest.subject->graph(),
        run_reference(rest.subject->model(), rest.inputs, runtime_fallback(runtime.pool()))
            .outputs));
  } catch (const InputError&) {
    return false;  // such as an index that is now out of range
  }
  Case test_case = examiner_.case_of(values_.cut(slicer_.all(), outputs));
  test_case.judging.hasty = true;
  Observation mixed{.placement = {platform()}};
  for (const std::string& name : outputs) mixed.outputs.push_back(values.at(name));
  return is_healthy(judge_observed(test_case, test_case.samples.front(), mixed, runtime));
}

Platform Probe::platform() {
  const std::scoped_lock lock(mutex_);
  Platform widest = Platform::cpu;
  for (const auto& [nodes, trial] : trials_) widest = std::max(widest, trial.platform);
  return widest;
}

bool Probe::has_seen_health() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(trials_, [](const auto& entry) { return is_healthy(entry.second); });
}

void Probe::remember(const NodeSet& nodes, BackendTrial trial) {
  const std::scoped_lock lock(mutex_);
  trials_[{to_string(examiner_.backend()), nodes}] = std::move(trial);
}

void Probe::forget_healthy() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(trials_, [](const auto& entry) { return is_healthy(entry.second); });
}

}  // namespace ulpine
