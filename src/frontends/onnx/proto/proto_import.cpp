#include <unordered_set>

#include "base/error.h"
#include "frontends/onnx/proto/proto.h"
#include "ir/operator_table.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

using onnx::AttributeProto;

std::string import_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

// The first IR version did not record it.
AttributeProto::AttributeType kind_of(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (!proto.floats().empty()) return AttributeProto::FLOATS;
  return proto.strings().empty() ? AttributeProto::INTS : AttributeProto::STRINGS;
}

template <typename Field>
auto to_vector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

// What ZipMap gives. It stands here as a matrix, with a row for each map, in the order of the keys.
bool is_rows_of_maps(const onnx::TypeProto& type) {
  const onnx::TypeProto& value = type.sequence_type().elem_type().map_type().value_type();
  return value.tensor_type().elem_type() == onnx::TensorProto::FLOAT;
}

ValueInfo import_info(const onnx::ValueInfoProto& proto) {
  if (proto.name().empty()) refuse("an input or output has no name");
  return {proto.name(),
          naming(fmt::format("\"{}\"", proto.name()), [&] { return import_type(proto.type()); })};
}

void import_initializers(const onnx::GraphProto& proto, Source& source, Graph& graph) {
  const auto add = [&](const std::string& name, const auto& tensor) {
    if (name.empty()) refuse("an initializer has no name");
    graph.initializers.push_back({name, naming(fmt::format("initializer \"{}\"", name),
                                               [&] { return import_tensor(tensor, source); })});
  };
  for (const auto& tensor : proto.initializer()) add(tensor.name(), tensor);
  for (const auto& tensor : proto.sparse_initializer()) add(tensor.values().name(), tensor);
}

// A subgraph's own inputs and initializers hide the function's inputs.
Caller seen_from(const onnx::GraphProto& graph, Caller caller) {
  for (const auto& input : graph.input()) caller.absent_inputs.erase(input.name());
  for (const auto& tensor : graph.initializer()) caller.absent_inputs.erase(tensor.name());
  return caller;
}

}  // namespace

Type import_type(const onnx::TypeProto& proto) {
  if (is_rows_of_maps(proto)) return {DType::f32};
  Type type;
  const onnx::TypeProto* inner = &proto;
  type.optional = inner->has_optional_type();
  if (type.optional) inner = &inner->optional_type().elem_type();
  type.sequence = inner->has_sequence_type();
  if (type.sequence) inner = &inner->sequence_type().elem_type();
  if (inner->value_case() == onnx::TypeProto::VALUE_NOT_SET) return type;
  if (!inner->has_tensor_type()) {
    throw Unsupported("maps, sparse values and nested sequences are not supported");
  }
  type.dtype = import_dtype(inner->tensor_type().elem_type());
  if (!inner->tensor_type().has_shape()) return type;
  type.shape.emplace();
  for (const auto& dim : inner->tensor_type().shape().dim()) {
    const bool known = dim.has_dim_value() && dim.dim_value() >= 0;
    type.shape->push_back({known ? dim.dim_value() : -1, dim.dim_param()});
  }
  return type;
}

Opsets import_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& protos) {
  Opsets opsets;
  for (const auto& opset : protos) opsets[import_domain(opset.domain())] = opset.version();
  return opsets;
}

Attribute import_attribute(const AttributeProto& proto, Source& source, const Caller* caller) {
  switch (kind_of(proto)) {
    case AttributeProto::INT: return proto.i();
    case AttributeProto::FLOAT: return proto.f();
    case AttributeProto::STRING: return proto.s();
    case AttributeProto::TENSOR: return import_tensor(proto.t(), source);
    case AttributeProto::SPARSE_TENSOR: return import_tensor(proto.sparse_tensor(), source);
    case AttributeProto::TYPE_PROTO: return import_type(proto.tp());
    case AttributeProto::INTS: return to_vector(proto.ints());
    case AttributeProto::FLOATS: return to_vector(proto.floats());
    case AttributeProto::STRINGS: return to_vector(proto.strings());
    case AttributeProto::GRAPH: {
      const Caller inner = caller != nullptr ? seen_from(proto.g(), *caller) : Caller{};
      return std::make_shared<const Graph>(
          import_graph(proto.g(), source, caller != nullptr ? &inner : nullptr));
    }
    default: throw Unsupported("lists of tensors, graphs or types are not supported");
  }
}

Node import_node(const onnx::NodeProto& proto, Source& source, const Caller* caller) {
  Node node{.name = proto.name(),
            .op = proto.op_type(),
            .domain = import_domain(proto.domain()),
            .inputs = to_vector(proto.input()),
            .outputs = to_vector(proto.output())};
  source.repaired |= node.domain != proto.domain();
  for (std::string& input : node.inputs) {
    if (caller != nullptr && caller->absent_inputs.contains(input)) input.clear();
  }
  for (const AttributeProto& attribute : proto.attribute()) {
    const bool sparse = attribute.name() == "sparse_value" && is_op(node, "Constant");
    const std::string name = sparse ? "value" : attribute.name();
    naming(fmt::format("{}, attribute {}", describe(node), name), [&] {
      if (node.attributes.contains(name)) refuse("it is given twice");
      if (attribute.ref_attr_name().empty()) {
        node.attributes.emplace(name, import_attribute(attribute, source, caller));
        return;
      }
      if (caller == nullptr) refuse("it refers to a caller's attribute outside any function");
      const auto given = caller->attributes.find(attribute.ref_attr_name());
      if (given != caller->attributes.end()) node.attributes.emplace(name, given->second);
    });
  }
  return node;
}

Graph import_graph(const onnx::GraphProto& proto, Source& source, const Caller* caller,
                   std::vector<ValueInfo>* overridable) {
  Graph graph{.name = proto.name()};
  source.repaired |= graph.name.empty();
  import_initializers(proto, source, graph);
  std::unordered_set<std::string_view> initialized;
  for (const Initializer& initializer : graph.initializers) initialized.insert(initializer.name);
  for (const auto& input : proto.input()) {
    if (is_rows_of_maps(input.type())) throw Unsupported("maps as inputs are not supported");
    std::vector<ValueInfo>* list = initialized.contains(input.name()) ? overridable : &graph.inputs;
    if (list != nullptr) list->push_back(import_info(input));
  }
  for (const auto& output : proto.output()) graph.outputs.push_back(import_info(output));
  for (const auto& value : proto.value_info()) {
    try {
      graph.types[value.name()] = import_type(value.type());
    } catch (const std::runtime_error&) {
      source.repaired = true;  // Only a hint. If it is right, inference meets the same type.
    }
  }

  std::unordered_set<std::string_view> node_names;
  graph.nodes.reserve(proto.node_size());
  for (const auto& node : proto.node()) {
    graph.nodes.push_back(import_node(node, source, caller));
    graph.nodes.back().index = std::ssize(graph.nodes) - 1;
    source.repaired |= !node.name().empty() && !node_names.insert(node.name()).second;
  }
  source.repaired |= sort_nodes(graph.nodes);
  return graph;
}

}  // namespace ulpine
