#pragma once

#include "ir/operator_table.h"
#include "reference/ops/delegate.h"

// What the operators of ai.onnx.ml share.
namespace ulpine {

inline std::string in_ml(std::string_view op) { return kernel_name(kMlDomain, op); }

// Empty if the node lacks it. It may also be given as the tensor NAME_as_tensor, or be one.
std::vector<double> numbers_attribute(const Call& call, const std::string& name);

// The first operand as floats [samples, features]. A vector is one sample.
Value feature_rows(Call& call, DType dtype = DType::f32);

// `scores` is [samples, targets]. The name is a value of the attribute post_transform.
Value transform_scores(Call& call, const Value& scores, std::string_view name);
inline Value transform_scores(Call& call, const Value& scores) {
  return transform_scores(call, scores, call.string_attribute("post_transform", "NONE"));
}

// The scores of two classes from that of the second, which is a chance or else a margin.
Value both_classes(Context& context, const Value& second, bool is_chance);

// For each sample, the label of the class with the highest score.
Value best_labels(Call& call, const Value& scores, const Shape& labels);

}  // namespace ulpine
