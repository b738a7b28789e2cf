#include "judge/programs/draws.h"

#include <algorithm>

#include "backend/runner.h"
#include "base/error.h"
#include "ir/types.h"
#include "judge/inside/segments.h"
#include "judge/inside/taps.h"
#include "judge/standard.h"

namespace ulpine {
namespace {

Names draws_of(const Subject& subject) {
  Names draws;
  for (const auto& [name, type] : subject.graph().types) {
    if (is_drawn(subject, name)) draws.push_back(name);
  }
  std::ranges::sort(draws);
  return draws;
}

}  // namespace

bool can_show_draws(const Case& test_case) {
  const Judging& judging = test_case.judging;
  return judging.inside == LookInside::automatic && !judging.tolerance && !judging.against &&
         !draws_of(*test_case.subject).empty();
}

std::optional<Assessment> assess_as_drawn(const Case& test_case, const Sample& sample,
                                          std::shared_ptr<Standard> standard,
                                          const BackendSpec& backend, const Observation& plain,
                                          Runtime& runtime) {
  if (!can_show_draws(test_case) || !standard->is_own_reference() || plain.verdict != Verdict::ok ||
      !plain.second_outputs.empty()) {
    return {};
  }
  const Subject& subject = *test_case.subject;
  const Names draws = draws_of(subject);
  const SubjectPtr tapped = with_taps(subject, draws);
  const NamedValues shown = faithful_part(
      *tapped,
      Runner(runtime.pool(), backend, *tapped).run_after(sample.earlier, standard->inputs()),
      plain);

  Model model = subject.model();
  for (const std::string& name : draws) {
    const auto drawn = shown.find(name);
    if (drawn == shown.end() ||
        drawn->second.tensor.shape() != static_shape(model.graph.types.at(name))) {
      return {};
    }
    std::erase_if(model.graph.nodes, [&](const Node& node) { return node.outputs[0] == name; });
    model.graph.initializers.push_back({name, drawn->second.tensor});
  }
  Case as_drawn{.subject = subject.changed_to(std::move(model)), .judging = test_case.judging};
  as_drawn.judging.hasty = true;
  Assessment assessment;
  try {
    assessment = assess(standard_for(as_drawn, sample, runtime), plain);
  } catch (const InputError&) {
    return {};  // a shape that follows from a draw was traced with another
  }
  if (assessment.judgement.outputs.empty() || is_finding(assessment.judgement.verdict)) return {};
  // Eager mode, which is held to it too, may have drawn others.
  assessment.standard = Standard::on(plain.placement.platform, std::move(standard));
  assessment.judgement.notes.emplace_back(kTakenAsDrawn);
  return assessment;
}

}  // namespace ulpine
