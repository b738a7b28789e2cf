#include "frontends/onnx/schemas/own_operators.h"

#include <onnx/defs/schema.h>

#include <map>

#include "base/error.h"

namespace ulpine {
namespace {

using onnx::AttributeProto;
using onnx::InferenceContext;

void infer_broadcast(InferenceContext& context) {
  onnx::propagateElemTypeFromInputToOutput(context, 0, 0);
  if (!onnx::hasNInputShapes(context, 2)) return;
  onnx::bidirectionalBroadcastShapeInference(onnx::getInputShape(context, 0),
                                             onnx::getInputShape(context, 1),
                                             *onnx::getOutputShape(context, 0));
}

void infer_gradient(InferenceContext& context) {
  const int64_t varied = onnx::getAttribute(context, "wrt", int64_t{0});
  if (varied < 0 || varied + 1 >= static_cast<int64_t>(context.getNumInputs()))
    fail_shape_inference("wrt names no operand");
  const size_t input = varied == 0 ? 0 : varied + 1;
  onnx::propagateElemTypeFromInputToOutput(context, input, 0);
  if (onnx::hasInputShape(context, input)) onnx::propagateShapeFromInputToOutput(context, input, 0);
}

onnx::OpSchema schema_of(std::string_view op) {
  onnx::OpSchema schema;
  schema.SetName(std::string(op))
      .SetDomain(std::string(kOwnDomain))
      .SinceVersion(1)
      .Input(0, "x", "", "T")
      .Output(0, "result", "", "T")
      .TypeConstraint(
          "T", {"tensor(float16)", "tensor(bfloat16)", "tensor(float)", "tensor(double)"}, "")
      .TypeAndShapeInferenceFunction(onnx::propagateShapeAndTypeFromFirstInput);
  const auto allow = [&](std::initializer_list<const char*> names, auto type) {
    for (const char* name : names) schema.Attr(name, "", type, false);
  };
  if (op == "FloorDiv")
    schema.Input(1, "y", "", "T").TypeAndShapeInferenceFunction(infer_broadcast);
  if (op == "Celu") allow({"alpha"}, AttributeProto::FLOAT);
  if (op == "LogCumSumExp" || op == "Gradient") allow({"axis", "reverse"}, AttributeProto::INT);
  if (op == "Gradient") {
    schema.Input(1, "dy", "", "T").Attr("op", "", AttributeProto::STRING, true);
    schema.Input(2, "others", "", "T", onnx::OpSchema::Variadic, true, 0)
        .TypeAndShapeInferenceFunction(infer_gradient);
    allow({"wrt", "num_groups", "is_causal"}, AttributeProto::INT);
    allow({"alpha", "beta", "gamma", "epsilon", "scale"}, AttributeProto::FLOAT);
    allow({"approximate"}, AttributeProto::STRING);
  }
  schema.Finalize();
  return schema;
}

}  // namespace

const onnx::OpSchema* find_own_schema(std::string_view op) {
  static const auto& schemas = *[] {
    auto* all = new std::map<std::string_view, onnx::OpSchema>;
    for (const OpFacts& row : operator_rows(kOwnDomain))
      all->emplace(row.name, schema_of(row.name));
    return all;
  }();
  const auto found = schemas.find(op);
  return found == schemas.end() ? nullptr : &found->second;
}

Node forward_node(const Node& gradient) {
  const auto* op = gradient.find<std::string>("op");
  if (op == nullptr) refuse("it lacks the attribute \"op\"");
  Node node = gradient;
  node.op = *op;
  if (!is_own_operator(*op)) node.domain.clear();
  if (node.inputs.size() > 1) node.inputs.erase(node.inputs.begin() + 1);
  node.attributes.erase("op");
  node.attributes.erase("wrt");
  return node;
}

}  // namespace ulpine
