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
    allow({"alpha", "beta", "gamma"}, AttributeProto::FLOAT);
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
  node.inputs.resize(1);
  node.attributes.erase("op");
  return node;
}

}  // namespace ulpine
