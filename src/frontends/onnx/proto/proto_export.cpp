#include <algorithm>
#include <unordered_set>

#include "frontends/onnx/proto/proto.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

using onnx::AttributeProto;

void export_graph(const Graph& graph, onnx::GraphProto& proto, const ElementWriter& write);

struct AttributeExporter {
  AttributeProto& proto;
  const ElementWriter& write;

  AttributeProto::AttributeType operator()(int64_t value) const {
    proto.set_i(value);
    return AttributeProto::INT;
  }
  AttributeProto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return AttributeProto::FLOAT;
  }
  AttributeProto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return AttributeProto::STRING;
  }
  AttributeProto::AttributeType operator()(const Tensor& value) const {
    export_tensor(value, *proto.mutable_t(), write);
    return AttributeProto::TENSOR;
  }
  AttributeProto::AttributeType operator()(const std::shared_ptr<const Graph>& value) const {
    export_graph(*value, *proto.mutable_g(), write);
    return AttributeProto::GRAPH;
  }
  AttributeProto::AttributeType operator()(const Type& value) const {
    *proto.mutable_tp() = export_type(value);
    return AttributeProto::TYPE_PROTO;
  }
  AttributeProto::AttributeType operator()(const std::vector<int64_t>& values) const {
    proto.mutable_ints()->Add(values.begin(), values.end());
    return AttributeProto::INTS;
  }
  AttributeProto::AttributeType operator()(const std::vector<float>& values) const {
    proto.mutable_floats()->Add(values.begin(), values.end());
    return AttributeProto::FLOATS;
  }
  AttributeProto::AttributeType operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return AttributeProto::STRINGS;
  }
};

void export_info(const std::string& name, const Type& type, onnx::ValueInfoProto& proto) {
  proto.set_name(name);
  if (type.dtype != DType::undefined) *proto.mutable_type() = export_type(type);
}

void export_maps(const Node& zip_map, onnx::TypeProto& proto) {
  auto& map = *proto.mutable_sequence_type()->mutable_elem_type()->mutable_map_type();
  map.set_key_type(zip_map.attributes.contains("classlabels_strings") ? onnx::TensorProto::STRING
                                                                      : onnx::TensorProto::INT64);
  map.mutable_value_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
}

void export_graph(const Graph& graph, onnx::GraphProto& proto, const ElementWriter& write) {
  proto.set_name(graph.name.empty() ? "graph" : graph.name);
  std::unordered_set<std::string_view> outputs;
  const bool may_have_maps = std::ranges::count(graph.nodes, kMlDomain, &Node::domain) > 0;
  for (const auto& [name, type] : graph.inputs) export_info(name, type, *proto.add_input());
  for (const auto& [name, type] : graph.outputs) {
    onnx::ValueInfoProto& output = *proto.add_output();
    export_info(name, type, output);
    if (const Node* zip_map = may_have_maps ? zip_map_behind(graph, name) : nullptr)
      export_maps(*zip_map, *output.mutable_type());
    outputs.insert(name);
  }
  for (const auto& [name, value] : graph.initializers) {
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(name);
    export_tensor(value, tensor, write);
  }
  std::unordered_set<std::string_view> node_names;
  for (const Node& node : graph.nodes) {
    onnx::NodeProto& exported = *proto.add_node() = export_node(node, write);
    // ONNX Runtime refuses two nodes of one name.
    if (!node_names.insert(node.name).second) exported.clear_name();
    // Backends infer the rest for themselves, and a stale type would mislead them.
    if (node.domain.empty()) continue;
    for (const std::string& name : node.outputs) {
      const auto known = graph.types.find(name);
      if (known == graph.types.end() || outputs.contains(name) || node.op == "ZipMap") continue;
      export_info(name, known->second, *proto.add_value_info());
    }
  }
}

}  // namespace

onnx::TypeProto export_type(const Type& type) {
  onnx::TypeProto proto;
  if (type.dtype == DType::undefined) return proto;
  onnx::TypeProto* inner = &proto;
  if (type.optional) inner = inner->mutable_optional_type()->mutable_elem_type();
  if (type.sequence) inner = inner->mutable_sequence_type()->mutable_elem_type();
  inner->mutable_tensor_type()->set_elem_type(static_cast<int32_t>(type.dtype));
  if (!type.shape) return proto;
  onnx::TensorShapeProto& shape = *inner->mutable_tensor_type()->mutable_shape();
  for (const Dim& dim : *type.shape) {
    auto& exported = *shape.add_dim();
    if (dim.size >= 0) {
      exported.set_dim_value(dim.size);
    } else if (!dim.name.empty()) {
      exported.set_dim_param(dim.name);
    }
  }
  return proto;
}

onnx::NodeProto export_node(const Node& node, const ElementWriter& write) {
  onnx::NodeProto proto;
  if (!node.name.empty()) proto.set_name(node.name);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  proto.set_op_type(node.op);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    attribute.set_type(std::visit(AttributeExporter{attribute, write}, value));
  }
  return proto;
}

onnx::ModelProto export_model(const Model& model, const ElementWriter& write) {
  // Before this version every initializer was listed as an input, and was constant all the same.
  constexpr int64_t kSeparateInitializers = 4;
  onnx::ModelProto proto;
  proto.set_ir_version(std::max(model.ir_version, kSeparateInitializers));
  proto.set_producer_name("ulpine");
  for (const auto& [domain, version] : model.opsets) {
    onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  export_graph(model.graph, *proto.mutable_graph(), write);
  if (model.ir_version >= kSeparateInitializers) {
    std::unordered_set<std::string_view> present;
    for (const Initializer& initializer : model.graph.initializers)
      present.insert(initializer.name);
    for (const auto& [name, type] : model.overridable) {
      if (present.contains(name)) export_info(name, type, *proto.mutable_graph()->add_input());
    }
  }
  if (model.functions) {
    for (const auto& [key, function] : model.functions->definitions) {
      *proto.add_functions() = function;
    }
  }
  return proto;
}

}  // namespace ulpine
