#include "reference/ops/ml/scores.h"

#include <cmath>

#include "reference/engine/integers.h"
#include "reference/engine/movement.h"
#include "reference/ops/elementwise/arithmetic.h"
#include "reference/ops/elementwise/cast.h"
#include "reference/ops/elementwise/functions.h"
#include "reference/ops/elementwise/steps.h"
#include "reference/ops/movement/selection.h"
#include "reference/ops/sums/softmax.h"

namespace ulpine {

std::vector<double> numbers_attribute(const Call& call, const std::string& name) {
  for (const std::string& key : {name + "_as_tensor", name}) {
    if (const auto* tensor = call.node.find<Tensor>(key)) return tensor->to_doubles();
  }
  const auto* floats = call.node.find<std::vector<float>>(name);
  return floats != nullptr ? std::vector<double>(floats->begin(), floats->end())
                           : std::vector<double>();
}

Value feature_rows(Call& call, DType dtype) {
  const Value& x = call[0].rank() == 1 ? call[0] : shaped_operand(call, 0, {-1, -1});
  return cast(call.context, x.rank() == 1 ? reshape(x, {1, x.size()}) : x, dtype);
}

Value transform_scores(Call& call, const Value& scores, std::string_view name) {
  Context& context = call.context;
  if (name == "NONE") return scores;
  if (name == "LOGISTIC") return apply_function(context, "Sigmoid", scores);
  if (name == "SOFTMAX") return softmax(context, scores, 1);
  if (name == "PROBIT") lack("the probit");
  if (name != "SOFTMAX_ZERO") refuse("\"{}\" is no post_transform", name);
  // A score of zero takes no share. Implementations count one this small as zero.
  constexpr double kNegligible = 1e-7;
  const Value is_zero =
      less(context, absolute(context, scores), constant(scores.dtype, kNegligible));
  const Value shares =
      softmax(context, where(context, is_zero, constant(scores.dtype, -HUGE_VAL), scores), 1);
  return with_doubts(shares, merge_doubts(selection_doubts(is_zero), 1));
}

Value both_classes(Context& context, const Value& second, bool is_chance) {
  const Value first =
      is_chance ? subtract(context, constant(second.dtype, 1), second) : negate(context, second);
  return concat(Values{first, second}, 1);
}

Value best_labels(Call& call, const Value& scores, const Shape& labels) {
  if (std::ssize(labels) != scores.shape()[1])
    refuse("it has {} labels for {} classes", labels.size(), scores.shape()[1]);
  // Nothing says which of two equal classes wins.
  const Value best = run_as(call, "ArgMax", {rounded(call.context, scores)},
                            {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
  Value result = integerwise(DType::i64, best, [&](Wide index) -> Wide { return labels[index]; });
  if (!best.candidates) return result;
  result.candidates = std::make_shared<Candidates::element_type>(
      [labels, could_win = best.candidates](int64_t element, int64_t label) {
        for (int64_t i = 0; i < std::ssize(labels); ++i) {
          if (labels[i] == label && (*could_win)(element, i)) return true;
        }
        return false;
      });
  return result;
}

}  // namespace ulpine
