#include "judge/assessment.h"

#include "base/error.h"
#include "judge/standard.h"
#include "judge/trial.h"

namespace ulpine {

std::vector<Acceptance> Assessment::accepted() const {
  return standard->accepted(observation.outputs,
                            by_rewritten ? Standard::Basis::rewritten : Standard::Basis::original);
}

Assessment assess(std::shared_ptr<Standard> standard, Observation observation) {
  const Platform platform = observation.placement.platform;
  Assessment result{Standard::on(platform, std::move(standard)), std::move(observation)};
  const auto unjudged = [&](Verdict verdict, std::string message) {
    result.judgement.verdict = verdict;
    result.message = std::move(message);
    return std::move(result);
  };
  result.standard->prepare();
  if (const auto& lacked = result.standard->lacked()) {
    return unjudged(Verdict::unsupported, our_lack(*lacked));
  }
  if (result.observation.verdict != Verdict::ok) {
    result.judgement.of_second_run = result.observation.is_of_second_run;
    return unjudged(result.observation.verdict, result.observation.message);
  }
  if (const auto why = result.standard->missing_truth())
    return unjudged(Verdict::inconclusive, *why);
  try {
    Standard::Ruling ruling = result.standard->apply(result.observation.outputs);
    if (!result.observation.second_outputs.empty() && !is_finding(ruling.judgement.verdict)) {
      Standard::Ruling second = result.standard->apply(result.observation.second_outputs);
      if (second.judgement.verdict > ruling.judgement.verdict) {
        ruling = std::move(second);
        ruling.judgement.of_second_run = is_finding(ruling.judgement.verdict);
        ruling.judgement.notes.push_back(
            fmt::format("only the second run of the compiled model is {}",
                        ruling.judgement.of_second_run ? "wrong" : "undecided"));
        std::swap(result.observation.outputs, result.observation.second_outputs);
      }
    }
    auto& [judgement, basis] = ruling;
    result.judgement = std::move(judgement);
    result.by_rewritten = basis == Standard::Basis::rewritten;
  } catch (const Unsupported& lack) {
    return unjudged(Verdict::unsupported, our_lack(lack.what()));
  }
  return result;
}

}  // namespace ulpine
