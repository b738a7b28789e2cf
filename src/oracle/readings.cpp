#include "oracle/readings.h"

#include <tuple>

#include "base/error.h"

namespace ulpine {
namespace {

auto distance(const Judgement& judgement) {
  int64_t misshapen = 0, wrong = 0;
  for (const OutputJudgement& output : judgement.outputs) {
    misshapen += output.problem.empty() ? 0 : 1;
    wrong += output.problem.empty() ? output.wrong : 0;
  }
  return std::tuple(judgement.verdict, misshapen, wrong);
}

void withdraw_blame(Judgement& judgement) {
  if (judgement.verdict != Verdict::wrong) return;
  judgement.verdict = Verdict::inconclusive;
  for (OutputJudgement& output : judgement.outputs) {
    if (output.verdict == Verdict::wrong) {
      output = {.name = output.name,
                .verdict = Verdict::inconclusive,
                .type = output.type,
                .elements = output.elements,
                .undecided = output.elements,
                .undecided_reasons = {
                    {"the specification has too many readings to try", output.elements}}};
    }
    judgement.verdict = std::max(judgement.verdict, output.verdict);
  }
}

}  // namespace

ReadJudgement by_nearest_reading(ReadJudgement first,
                                 const std::function<Judgement(Reading&)>& judge) {
  if (first.judgement.verdict == Verdict::ok || !first.reading.is_open()) return first;
  ReadJudgement nearest = first;
  const bool tried_all = first.reading.try_others([&](Reading& reading) {
    try {
      Judgement judgement = judge(reading);
      if (distance(judgement) < distance(nearest.judgement)) {
        nearest = {std::move(judgement), reading};
      }
    } catch (const InputError&) {
      return false;  // the rest of the model does not fit this reading
    }
    return nearest.judgement.verdict == Verdict::ok;
  });
  if (!tried_all) withdraw_blame(nearest.judgement);
  return nearest;
}

}  // namespace ulpine
