#include "oracle/known_methods.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

// These methods lose a few of float32's digits. An output that keeps under three has another fault.
constexpr double kLeastSqnrDb = 60;

constexpr std::array<std::pair<KnownMethod, const char*>, 5> kNotes = {{
    {kSkippedCast, "a cast to 16 bits was skipped, or its result was not rounded"},
    {kAbsoluteTail, "a function's error is small only in absolute terms where its value is near 0"},
    {kLostNan, "NaN was lost in an operator for which the specification is silent"},
    {kIndirectConvolution, "the errors are those of a convolution by Winograd's method or by FFT"},
    {kScaledSoftmax, "the errors are those of a softmax through exp2 or logsumexp"},
}};

bool is_open_to(const Node& node, KnownMethod method) {
  const auto is_fused = [&](std::string_view op) {
    return node.domain == kMicrosoftDomain && node.op.ends_with(op);
  };
  switch (method) {
    case kSkippedCast: return is_any_op(node, {"Cast", "CastLike"});
    case kIndirectConvolution: return is_op(node, "Conv") || is_fused("Conv");
    case kScaledSoftmax:
      return is_kind(node, OpKind::softmax) || is_op(node, "Attention") || is_fused("Attention");
    default: return is_kind(node, OpKind::pointwise) && node.inputs.size() == 1;
  }
}

}  // namespace

bool could_use(const Model& model, KnownMethod method) {
  return any_node(model.graph, [&](const Node& node) { return is_open_to(node, method); });
}

std::vector<uint8_t> methods_worth_trying(const Model& model, const Judgement& wrong) {
  const auto is_far_out = [](const OutputJudgement& output) {
    return output.verdict == Verdict::wrong &&
           (!output.accuracy || output.accuracy->sqnr_db < kLeastSqnrDb ||
            std::isinf(output.max_abs_error));
  };
  std::vector<uint8_t> sets;
  if (std::ranges::any_of(wrong.outputs, is_far_out)) return sets;
  for (const KnownMethod method : {kScaledSoftmax, kIndirectConvolution}) {
    if (could_use(model, method)) sets.push_back(method);
  }
  if (sets.size() == 2) sets.push_back(sets[0] | sets[1]);
  return sets;
}

std::vector<std::string> notes_for(uint8_t methods) {
  std::vector<std::string> notes;
  for (const auto& [method, note] : kNotes) {
    if ((methods & method) != 0) notes.emplace_back(note);
  }
  return notes;
}

std::vector<std::string> notes_on(const std::vector<OutputJudgement>& outputs) {
  std::vector<std::string> notes =
      notes_for(std::ranges::any_of(outputs, &OutputJudgement::lost_nan) ? kLostNan : 0);
  if (std::ranges::any_of(outputs, &OutputJudgement::saturated)) {
    notes.emplace_back(
        "integers that their type cannot hold were saturated, where others wrap round");
  }
  return notes;
}

}  // namespace ulpine
