#include <unordered_set>

#include "base/error.h"
#include "graph/annotations.h"
#include "graph/model_io.h"
#include "graph/proto.h"
#include "graph/wire.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestMessage = (size_t{1} << 31) - 1;
constexpr size_t kSmallestExternal = 4096;
constexpr size_t kExternalAlignment = 4096;

std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.data<char>(), tensor.byte_size()};
}

onnx::ModelProto export_annotated(const Model& model, const ElementWriter& write) {
  onnx::ModelProto proto = export_model(model, write);
  auto& infos = *proto.mutable_graph()->mutable_value_info();
  std::unordered_set<std::string> present;
  for (const onnx::ValueInfoProto& info : infos) present.insert(info.name());
  for (const auto& [name, type] : annotations_of(model)) {
    if (present.contains(name)) continue;
    onnx::ValueInfoProto& info = *infos.Add();
    info.set_name(name);
    *info.mutable_type() = export_type(type);
  }
  return proto;
}

size_t size_with_elements(const Model& model) {
  constexpr size_t kLongerPrefixes = 64;
  size_t elements = 0;
  const onnx::ModelProto bare = export_model(model, [&](const Tensor& tensor, onnx::TensorProto&) {
    elements += tensor.byte_size() + kLongerPrefixes;
  });
  return bare.ByteSizeLong() + elements;
}

void save_with_external_data(const Model& model, const fs::path& path) {
  const fs::path data_path = fs::path(path) += ".data";
  AtomicFile data(data_path);
  size_t offset = 0;
  const auto write = [&](const Tensor& tensor, onnx::TensorProto& proto) {
    if (tensor.byte_size() < kSmallestExternal) return embed_elements(tensor, proto);
    const Tensor bytes = packed(tensor);
    const auto record = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    record("location", data_path.filename());
    record("offset", std::to_string(offset));
    record("length", std::to_string(bytes.byte_size()));
    const std::string padding(-bytes.byte_size() % kExternalAlignment, '\0');
    data.write(bytes_of(bytes));
    data.write(padding);
    offset += bytes.byte_size() + padding.size();
  };
  const onnx::ModelProto proto = export_annotated(model, write);
  if (proto.ByteSizeLong() > kLargestMessage) {
    refuse("cannot write {}: the model passes 2 GB even without its weights", path.string());
  }
  AtomicFile file(path);
  file.write(proto.SerializeAsString());
  data.commit();
  file.commit();
}

// The main graph's initializers go from their tensors to the file, never through a message.
void save_in_one_file(const Model& model, const fs::path& path) {
  const std::vector<Initializer>& initializers = model.graph.initializers;
  size_t skipped = 0;
  onnx::ModelProto proto = export_annotated(model, [&](const Tensor& tensor, onnx::TensorProto& to) {
    if (skipped < initializers.size() && &tensor == &initializers[skipped].value) {
      ++skipped;
    } else {
      embed_elements(tensor, to);
    }
  });

  std::vector<std::pair<std::string, Tensor>> fields;
  size_t length = 0;
  for (int i = 0; i < proto.graph().initializer_size(); ++i) {
    const Tensor bytes = packed(initializers[i].value);
    std::string head = proto.graph().initializer(i).SerializeAsString() +
                       field_header(onnx::TensorProto::kRawDataFieldNumber, bytes.byte_size());
    head.insert(0, field_header(onnx::GraphProto::kInitializerFieldNumber,
                                head.size() + bytes.byte_size()));
    length += head.size() + bytes.byte_size();
    fields.emplace_back(std::move(head), bytes);
  }
  proto.mutable_graph()->clear_initializer();
  const std::string graph = proto.graph().SerializeAsString();
  proto.clear_graph();

  AtomicFile file(path);
  file.write(proto.SerializeAsString() +
             field_header(onnx::ModelProto::kGraphFieldNumber, graph.size() + length));
  file.write(graph);
  for (const auto& [head, bytes] : fields) {
    file.write(head);
    file.write(bytes_of(bytes));
  }
  file.commit();
}

}  // namespace

void save_model(const Model& model, const fs::path& path) {
  if (size_with_elements(model) > kLargestMessage) return save_with_external_data(model, path);
  save_in_one_file(model, path);
}

}  // namespace ulpine
