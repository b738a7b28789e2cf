#include "frontends/onnx/schemas/functions.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "base/error.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/signatures.h"
#include "ir/limits.h"
#include "ir/walk.h"

namespace ulpine {
namespace {

constexpr int64_t kNewestLibraryOpset = 27;

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

std::vector<Node> import_body(const onnx::FunctionProto& function, Source& source,
                              const Caller& caller) {
  std::vector<Node> nodes;
  for (const onnx::NodeProto& node : function.node()) {
    nodes.push_back(import_node(node, source, &caller));
    nodes.back().index = std::ssize(nodes) - 1;
  }
  source.repaired |= sort_nodes(nodes);
  return nodes;
}

FunctionBody instantiate(const onnx::FunctionProto& function, const Node& node,
                         std::span<const Type> input_types, Opsets opsets, Caller caller) {
  if (std::ssize(node.inputs) > function.input_size() ||
      std::ssize(node.outputs) > function.output_size()) {
    refuse("{} has more inputs or outputs than its function", describe(node));
  }
  Source source;
  for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
    if (caller.attributes.contains(fallback.name())) continue;
    caller.attributes.emplace(fallback.name(), import_attribute(fallback, source));
  }
  Graph graph{.name = node.op};
  for (int i = 0; i < function.input_size(); ++i) {
    const bool listed = i < std::ssize(node.inputs);
    const bool given = listed && !node.inputs[i].empty();
    if (!given) caller.absent_inputs.insert(function.input(i));
    if (!listed) continue;
    graph.inputs.push_back(
        {given ? function.input(i) : "", i < std::ssize(input_types) ? input_types[i] : Type{}});
  }
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    graph.outputs.push_back({node.outputs[i].empty() ? "" : function.output(i)});
  }
  graph.nodes = import_body(function, source, caller);
  for (const auto& [domain, version] : import_opsets(function.opset_import())) {
    opsets[domain] = version;
  }
  return {std::move(graph), std::move(opsets)};
}

// Some operators got their body in a later opset than their definition.
int best_version(const std::vector<int>& ascending, int64_t opset) {
  const auto later = std::ranges::upper_bound(ascending, opset);
  return later == ascending.begin() ? *later : *std::prev(later);
}

bool build_for_node(const onnx::OpSchema& schema, int64_t opset, const Node& node,
                    std::span<const Type> input_types, onnx::FunctionProto& function) {
  if (!schema.HasContextDependentFunction()) return false;
  std::vector<onnx::TypeProto> types;
  for (const Type& type : input_types) types.push_back(export_type(type));
  const onnx::NodeProto proto = export_node(node);
  const int version = best_version(schema.context_dependent_function_opset_versions(), opset);
  try {
    return schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(proto, types),
                                                function, version);
  } catch (const std::exception& error) {
    refuse("{}: {}", describe(node), error.what());
  }
}

template <typename Visit>
void for_each_node(NodeProtos& nodes, const Visit& visit) {
  for (onnx::NodeProto& node : nodes) {
    visit(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_node(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

void name_overload(onnx::NodeProto& node) {
  if (!node.overload().empty()) node.set_op_type(node.op_type() + "__" + node.overload());
  node.clear_overload();
}

// A definition outlives the file that it came from.
void embed(onnx::TensorProto& tensor, Source& source) {
  if (!tensor.has_segment() && tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  embed_elements(import_tensor(tensor, source), tensor);
  tensor.clear_segment();
  tensor.clear_data_location();
  tensor.clear_external_data();
}

void normalise(onnx::FunctionProto& function, Source& source) {
  if (!function.overload().empty()) function.set_name(function.name() + "__" + function.overload());
  function.clear_overload();
  for_each_node(*function.mutable_node(), [&](onnx::NodeProto& node) {
    name_overload(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) embed(*attribute.mutable_t(), source);
      if (!attribute.has_g()) continue;
      for (auto& tensor : *attribute.mutable_g()->mutable_initializer()) embed(tensor, source);
    }
  });
  NodeProtos sorted;
  for (const Node& node : import_body(function, source, {})) {
    *sorted.Add() = std::move(*function.mutable_node(static_cast<int>(node.index)));
  }
  function.mutable_node()->Swap(&sorted);
}

void drop_notes(google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->name() == "doc_string" || field->name() == "metadata_props") {
      reflection.ClearField(&message, field);
    } else if (field->message_type() != nullptr && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        drop_notes(*reflection.MutableRepeatedMessage(&message, field, i));
      }
    } else if (field->message_type() != nullptr) {
      drop_notes(*reflection.MutableMessage(&message, field));
    }
  }
}

struct Expansion {
  int64_t nodes = 0;
  int depth = 0;  // negative while it is being measured
};

// What calling these nodes unfolds to. Refuses recursion, and more than the limits.
Expansion measure(NodeProtos& nodes, LocalFunctions& functions,
                  std::map<const onnx::FunctionProto*, Expansion>& measured, int callers) {
  Expansion total;
  for_each_node(nodes, [&](const onnx::NodeProto& node) {
    if (callers > 0) ++total.nodes;
    const auto found = functions.definitions.find({node.domain(), node.op_type()});
    if (found == functions.definitions.end()) return;
    const auto [entry, is_new] = measured.try_emplace(&found->second, Expansion{.depth = -1});
    Expansion& callee = entry->second;
    if (!is_new && callee.depth < 0) refuse("function {} calls itself", node.op_type());
    if (is_new && callers < kDeepestCall) {
      callee = measure(*found->second.mutable_node(), functions, measured, callers + 1);
    }
    if (callers + std::max(callee.depth, 0) >= kDeepestCall) {
      refuse("its functions call each other more than {} deep", kDeepestCall);
    }
    total.depth = std::max(total.depth, callee.depth + 1);
    total.nodes += callee.nodes;
    if (total.nodes > kMostExpandedNodes) {
      refuse("its functions expand to more than {} nodes", kMostExpandedNodes);
    }
  });
  return total;
}

}  // namespace

std::shared_ptr<const LocalFunctions> import_functions(onnx::ModelProto& model, Source& source) {
  if (model.functions().empty()) return nullptr;
  const auto functions = std::make_shared<LocalFunctions>();
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    naming("function " + function.name(), [&] {
      normalise(function, source);
      std::pair key(function.domain(), function.name());
      if (!functions->definitions.emplace(std::move(key), std::move(function)).second) {
        refuse("it is defined twice");
      }
    });
  }
  NodeProtos& nodes = *model.mutable_graph()->mutable_node();
  for_each_node(nodes, name_overload);
  std::map<const onnx::FunctionProto*, Expansion> measured;
  measure(nodes, *functions, measured, 0);
  // Backends refuse recursion even in a function that nothing calls.
  for (auto& [key, function] : functions->definitions) {
    if (!measured.contains(&function)) measure(*function.mutable_node(), *functions, measured, 1);
  }
  return functions;
}

std::shared_ptr<const LocalFunctions> without_notes(const LocalFunctions& functions) {
  const auto bare = std::make_shared<LocalFunctions>(functions);
  for (auto& [key, function] : bare->definitions) drop_notes(function);
  return bare;
}

bool is_local_function(const Node& node, const LocalFunctions* functions) {
  return functions != nullptr && functions->definitions.contains({node.domain, node.op});
}

std::optional<FunctionBody> function_body(const Node& node, std::span<const Type> input_types,
                                          const Opsets& opsets, const LocalFunctions* functions) {
  Caller caller{node.attributes};
  if (is_local_function(node, functions)) {
    return instantiate(functions->definitions.at({node.domain, node.op}), node, input_types, opsets,
                       std::move(caller));
  }
  const auto opset = opsets.find(node.domain);
  if (opset == opsets.end()) return {};
  onnx::FunctionProto built;
  const Signature* signature = find_signature(node, opset->second);
  if (signature != nullptr && !signature->body.empty()) {
    const auto status = onnx::OnnxParser::Parse(built, std::string(signature->body).c_str());
    if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
    return instantiate(built, node, input_types, opsets, std::move(caller));
  }
  const onnx::OpSchema* schema = find_schema(node.op, node.domain, opset->second);
  // The library's body would be that of an older version.
  if (schema == nullptr || (signature != nullptr && signature->since > kNewestLibraryOpset))
    return {};

  const onnx::FunctionProto* function = &built;
  if (!build_for_node(*schema, opset->second, node, input_types, built)) {
    if (!schema->HasFunction()) return {};
    function = schema->GetFunction(best_version(schema->function_opset_versions(), opset->second));
  }
  Source source;
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.type() == onnx::AttributeProto::UNDEFINED) continue;
    caller.attributes.try_emplace(name, import_attribute(attribute.default_value, source));
  }
  return instantiate(*function, node, input_types, opsets, std::move(caller));
}

}  // namespace ulpine
