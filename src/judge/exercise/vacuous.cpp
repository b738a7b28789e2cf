#include "judge/exercise/vacuous.h"

#include <algorithm>

#include "base/error.h"
#include "judge/exercise/our_choices.h"

namespace ulpine {
namespace {

constexpr const char* kHint =
    "no generated inputs were found that do better; give real ones with --input";

void doubt(BackendTrial& trial, OutputJudgement& output, const std::string& nan_constant = {}) {
  if (output.verdict != Verdict::ok) return;
  output.verdict = Verdict::inconclusive;
  if (trial.verdict() > Verdict::inconclusive) return;
  trial.judgement.verdict = Verdict::inconclusive;
  trial.hint = kHint;
  if (!nan_constant.empty()) {
    trial.hint = fmt::format(
        "the constant \"{}\" holds NaN; if that is not the cause, give real inputs with --input",
        nan_constant);
  }
}

bool is_ever_filled(std::span<const BackendTrial> trials, size_t output) {
  return std::ranges::any_of(trials, [&](const BackendTrial& trial) {
    return output < trial.judgement.outputs.size() && trial.judgement.outputs[output].elements > 0;
  });
}

}  // namespace

void doubt_vacuous_outputs(const Case& test_case, std::span<BackendTrial> trials) {
  const Model& model = test_case.subject->model();
  const GivenInputs& given = test_case.samples.front().given;
  if (missing_inputs(model, given).empty()) return;
  // It takes a pass of shape inference, which most results do not need.
  std::optional<OurChoices> known;
  const auto choices = [&]() -> const OurChoices& {
    return known ? *known : known.emplace(model, given);
  };
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    const ValueInfo& declared = model.graph.outputs[i];
    const bool filled = is_ever_filled(trials, i);
    for (BackendTrial& trial : trials) {
      if (i >= trial.judgement.outputs.size()) continue;
      OutputJudgement& output = trial.judgement.outputs[i];
      if (!filled && choices().could_fill(declared)) doubt(trial, output);
      // Some infinities are meant, as in a mask. Nothing but them is not.
      const bool some_finite = output.nan + output.infinite + output.undecided < output.elements;
      const int64_t idle = output.nan + (some_finite ? 0 : output.infinite);
      if (idle == 0 || choices().inputs_behind({&declared.name, 1}).empty()) continue;
      output.undecided += idle;
      output.undecided_reasons.push_back(
          {"on the generated inputs the answer is NaN or infinite", idle});
      const double allowed = test_case.judging.max_undecided * static_cast<double>(output.elements);
      if (static_cast<double>(output.undecided) > allowed)
        doubt(trial, output, choices().nan_constant_behind(declared.name));
    }
  }
}

}  // namespace ulpine
