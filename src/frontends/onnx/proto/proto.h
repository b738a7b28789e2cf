#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/files.h"
#include "ir/graph.h"

// Between our values and ONNX's protobuf messages. Only for this folder, and slow to compile.
namespace onnx {
class OpSchema;
}

namespace ulpine {

using Attributes = decltype(Node::attributes);

struct LocalFunctions {
  // By domain and name.
  std::map<std::pair<std::string, std::string>, onnx::FunctionProto> definitions;
};

// The file being read, with the data that lies outside its messages.
struct Source {
  MappedFile file;             // what `segment` fields point into: see wire.h
  std::filesystem::path path;  // empty where external data is not allowed
  std::map<std::string, MappedFile> external;
  std::map<std::string, std::string> checksums;  // of those that needed one
  // Set on meeting something that we accept and that some backend does not.
  bool repaired = false;
};

// The node whose function body is being read.
struct Caller {
  Attributes attributes;
  std::set<std::string> absent_inputs;  // by the body's names
};

// Throws Unsupported for strings and complex numbers.
DType import_dtype(int32_t code);
Tensor import_tensor(const onnx::TensorProto& proto, Source& source);
Tensor import_tensor(const onnx::SparseTensorProto& proto, Source& source);
Type import_type(const onnx::TypeProto& proto);
Opsets import_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& protos);
Attribute import_attribute(const onnx::AttributeProto& proto, Source& source,
                           const Caller* caller = nullptr);
Node import_node(const onnx::NodeProto& proto, Source& source, const Caller* caller = nullptr);
// Sorts the nodes. Inputs that have an initializer go to `overridable`.
Graph import_graph(const onnx::GraphProto& proto, Source& source, const Caller* caller = nullptr,
                   std::vector<ValueInfo>* overridable = nullptr);

// The bytes of `raw_data`, which packs the types narrower than a byte.
Tensor packed(const Tensor& tensor);

// Says where a tensor's elements are, in a message that has its type and shape.
using ElementWriter = std::function<void(const Tensor&, onnx::TensorProto&)>;
void embed_elements(const Tensor& tensor, onnx::TensorProto& proto);

void export_tensor(const Tensor& tensor, onnx::TensorProto& proto,
                   const ElementWriter& write = embed_elements);
onnx::TypeProto export_type(const Type& type);
onnx::NodeProto export_node(const Node& node, const ElementWriter& write = embed_elements);
onnx::ModelProto export_model(const Model& model, const ElementWriter& write = embed_elements);

// The definition in force at that opset version, or null. Safe to call from any thread.
const onnx::OpSchema* find_schema(const std::string& op, const std::string& domain,
                                  int64_t version);

// Checks them, and gives overloads names of their own, in the whole model.
std::shared_ptr<const LocalFunctions> import_functions(onnx::ModelProto& model, Source& source);

}  // namespace ulpine
