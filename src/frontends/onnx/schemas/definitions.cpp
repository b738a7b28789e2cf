#include "frontends/onnx/schemas/definitions.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/signatures.h"

namespace ulpine {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

std::optional<Attribute> blank(AttributeProto::AttributeType type) {
  switch (type) {
    case AttributeProto::INT: return int64_t{0};
    case AttributeProto::FLOAT: return 0.0F;
    case AttributeProto::STRING: return std::string();
    case AttributeProto::INTS: return std::vector<int64_t>();
    case AttributeProto::FLOATS: return std::vector<float>();
    default: return std::nullopt;
  }
}

DType fixed_type(const OpSchema::FormalParameter& input) {
  const auto takes = [&](std::string_view type) {
    return std::ranges::any_of(input.GetTypes(), [&](auto* name) { return *name == type; });
  };
  if (takes("tensor(float)")) return DType::undefined;
  return takes("tensor(int64)") || !takes("tensor(bool)") ? DType::i64 : DType::boolean;
}

}  // namespace

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (schema.domain().empty() && !schema.Deprecated()) names.push_back(schema.Name());
  }
  std::ranges::sort(names);
  return names;
}

std::optional<OperatorDefinition> find_definition(const Node& node, int64_t opset) {
  if (const Signature* signature = find_signature(node, opset)) return definition_of(*signature);
  const OpSchema* schema = find_schema(node.op, node.domain, opset);
  if (schema == nullptr) return std::nullopt;
  OperatorDefinition definition;
  for (const OpSchema::FormalParameter& input : schema->inputs()) {
    definition.inputs.push_back({input.GetName(), input.GetOption() == OpSchema::Optional,
                                 input.GetOption() == OpSchema::Variadic, fixed_type(input)});
  }
  for (const auto& [name, attribute] : schema->attributes()) {
    if (auto value = blank(attribute.type)) definition.attributes.emplace(name, std::move(*value));
  }
  return definition;
}

}  // namespace ulpine
