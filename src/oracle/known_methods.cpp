#include "oracle/known_methods.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "ir/operator_table.h"
#include "ir/subgraphs.h"

namespace ulpine {
namespace {

// These methods lose a few of float32's digits. An output that keeps under three has another fault.
constexpr double kLeastSqnrDb = 60;

constexpr std::array<std::pair<KnownMethod, const char*>, 8> kNotes = {{
    {kSkippedCast, "a cast to 16 bits was skipped, or its result was not rounded"},
    {kAbsoluteTail, "a function's error is small only in absolute terms where its value is near 0"},
    {kLostNan, "NaN was lost in an operator for which the specification is silent"},
    {kIndirectConvolution, "the errors are those of a convolution by Winograd's method or by FFT"},
    {kScaledSoftmax, "the errors are those of a softmax through exp2, logsumexp or clipped scores"},
    {kTensorCores, "the errors are those of float32 products on tensor cores, as by 3xTF32"},
    {kFlushedFloat16, "float16's subnormal numbers were flushed to zero"},
    {kApproximateRoot, "the square root of a perfect square is not exact"},
}};

bool is_open_to(const Node& node, KnownMethod method) {
  switch (method) {
    case kSkippedCast: return facts_of(node).has(kCasts);
    case kIndirectConvolution:
      return is_op(node, "Conv") || (node.domain == kMicrosoftDomain && node.op.ends_with("Conv"));
    case kScaledSoftmax: return is_kind(node, OpKind::softmax) || facts_of(node).has(kAttends);
    case kApproximateRoot: return is_op(node, "Sqrt");
    case kTensorCores:
      return is_kind(node, OpKind::product) || facts_of(node).has(kAttends) ||
             node.domain == kMicrosoftDomain;
    default: return is_kind(node, OpKind::pointwise) && node.inputs.size() == 1;
  }
}

bool has_factors_to_reorder(const Graph& graph) {
  const auto scales = [](const Node& node) { return is_any_op(node, {"Mul", "Div"}); };
  const auto normalises = [](const Node& node) { return is_kind(node, OpKind::normalization); };
  return std::ranges::count_if(graph.nodes, scales) > 1 ||
         std::ranges::any_of(graph.nodes, normalises);
}

}  // namespace

bool has_type(const Graph& graph, DType dtype) {
  const auto is_it = [&](const Type& type) { return type.dtype == dtype; };
  return std::ranges::any_of(graph.inputs, is_it, &ValueInfo::type) ||
         std::ranges::any_of(graph.types, [&](const auto& named) { return is_it(named.second); });
}

bool could_use(const Model& model, KnownMethod method) {
  return any_node(model.graph, [&](const Node& node) { return is_open_to(node, method); });
}

std::vector<uint8_t> methods_worth_trying(const Model& model, const Leeway& leeway,
                                          const Judgement& wrong) {
  const auto is_far_out = [](const OutputJudgement& output) {
    return output.verdict == Verdict::wrong &&
           (!output.accuracy || output.accuracy->sqnr_db < kLeastSqnrDb ||
            std::isinf(output.max_abs_error));
  };
  // Undecided elements, as behind a ReLU that flipped, spoil the whole output's accuracy.
  const auto has_far_out_element = [&](const OutputJudgement& output) {
    if (!is_far_out(output)) return false;
    if (!output.accuracy || output.wrong == 0) return true;
    const double most =
        output.accuracy->rms_error * std::pow(10, (output.accuracy->sqnr_db - kLeastSqnrDb) / 20);
    return !(output.max_wrong_error <= most);
  };
  std::vector<uint8_t> sets;
  for (const KnownMethod method :
       {kScaledSoftmax, kIndirectConvolution, kTensorCores, kApproximateRoot}) {
    if (method == kTensorCores && leeway.platform == Platform::cpu) continue;
    const bool is_near = method == kIndirectConvolution
                             ? std::ranges::none_of(wrong.outputs, has_far_out_element)
                             : std::ranges::none_of(wrong.outputs, is_far_out);
    if (is_near && could_use(model, method)) sets.push_back(method);
  }
  const bool has_float16 = leeway.precision == Precision::f16 || has_type(model.graph, DType::f16);
  if (leeway.platform > Platform::cuda && has_float16) sets.push_back(kFlushedFloat16);
  if (sets.size() > 1) sets.push_back(std::reduce(sets.begin(), sets.end(), 0, std::bit_or<>()));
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
  if (std::ranges::any_of(outputs, &OutputJudgement::flipped))
    notes.emplace_back("a zero had the other sign, and so has the infinity from dividing by it");
  return notes;
}

std::optional<Judgement> with_harmless_underflow(
    const Graph& graph, const Judgement& wrong, Leeway leeway,
    const std::function<Judgement(const Leeway&)>& suppose) {
  constexpr int64_t kElementsForEach = 20;
  constexpr double kMostOfTypicalBand = 1.0 / 16;
  const auto is_nearly_right = [](const OutputJudgement& value) {
    if (value.verdict != Verdict::wrong) return true;
    return !value.pattern && value.wrong * kElementsForEach <= value.elements && value.worst &&
           std::abs(value.worst->got - value.worst->expected) <=
               kMostOfTypicalBand * value.detectable;
  };
  if (!std::ranges::all_of(wrong.outputs, is_nearly_right) || !has_type(graph, DType::f16) ||
      !has_factors_to_reorder(graph)) {
    return {};
  }
  leeway.methods |= kFlushedFloat16;
  Judgement lenient = suppose(leeway);
  if (lenient.verdict > Verdict::inconclusive) return {};
  lenient.notes.emplace_back("a few tiny elements lost digits to underflow in float16");
  return lenient;
}

}  // namespace ulpine
