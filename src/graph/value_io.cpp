#include "graph/value_io.h"

#include <onnx/onnx_pb.h>
// Needs the macros of the header above.
#include <onnx/onnx-data.pb.h>

#include "base/error.h"
#include "graph/proto.h"
#include "tensor/npy.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

template <typename Proto>
Proto parsed(std::string_view bytes, std::string_view what) {
  Proto proto;
  if (!proto.ParseFromString(bytes)) refuse("it is not an ONNX {}, or it is cut short", what);
  return proto;
}

Tensor import_value(const onnx::TensorProto& proto, DType wanted, Source& source) {
  const Tensor tensor = import_tensor(proto, source);
  // Test data from before numpy had bfloat16 stores it so.
  const bool bits = wanted == DType::bf16 && tensor.dtype() == DType::u16;
  return bits ? tensor.reinterpreted(wanted) : tensor;
}

Data import_sequence(const onnx::SequenceProto& proto, DType wanted, Source& source) {
  if (proto.elem_type() > onnx::SequenceProto::TENSOR || !proto.unknown_fields().empty()) {
    refuse("it is not an ONNX sequence of tensors");
  }
  std::vector<Tensor> items;
  for (const auto& item : proto.tensor_values())
    items.push_back(import_value(item, wanted, source));
  return Data(std::move(items));
}

Data parse_pb(std::string_view bytes, const Type& type, Source& source) {
  if (type.optional) {
    const auto proto = parsed<onnx::OptionalProto>(bytes, "optional");
    if (!proto.unknown_fields().empty()) refuse("it is not an ONNX optional");
    if (proto.has_tensor_value()) return import_value(proto.tensor_value(), type.dtype, source);
    if (!proto.has_sequence_value()) return {};
    return import_sequence(proto.sequence_value(), type.dtype, source);
  }
  if (type.sequence) {
    return import_sequence(parsed<onnx::SequenceProto>(bytes, "sequence"), type.dtype, source);
  }
  return import_value(parsed<onnx::TensorProto>(bytes, "tensor"), type.dtype, source);
}

void export_sequence(const Data& value, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& item : value.items) export_tensor(item, *proto.add_tensor_values());
}

template <typename Proto>
void write_proto(const fs::path& path, Proto& proto, const std::string& name) {
  proto.set_name(name);
  if (proto.ByteSizeLong() >> 31 != 0) refuse("cannot write {}: .pb holds 2 GB", path.string());
  write_file(path, proto.SerializeAsString());
}

}  // namespace

Data read_pb(const fs::path& path, const Type& type) {
  const MappedFile file = map_file(path);
  Source source{.path = path};
  return naming(path.string(), [&] { return parse_pb(file.view(), type, source); });
}

void write_pb(const fs::path& path, const Data& value, const ValueInfo& info) {
  const bool sequence = value.kind == Data::Kind::sequence;
  if (info.type.optional || value.kind == Data::Kind::none) {
    onnx::OptionalProto proto;
    proto.set_elem_type(sequence || info.type.sequence ? onnx::OptionalProto::SEQUENCE
                                                       : onnx::OptionalProto::TENSOR);
    if (sequence) export_sequence(value, *proto.mutable_sequence_value());
    if (value.kind == Data::Kind::tensor)
      export_tensor(value.tensor, *proto.mutable_tensor_value());
    write_proto(path, proto, info.name);
  } else if (sequence) {
    onnx::SequenceProto proto;
    export_sequence(value, proto);
    write_proto(path, proto, info.name);
  } else {
    onnx::TensorProto proto;
    export_tensor(value.tensor, proto);
    write_proto(path, proto, info.name);
  }
}

Data read_value(const fs::path& path, const Type& type) {
  return extension_of(path) == ".pb" ? read_pb(path, type) : read_npy(path, type.dtype);
}

fs::path write_value(const fs::path& folder, std::string_view stem, const Data& value,
                     const ValueInfo& info) {
  const bool plain = value.kind == Data::Kind::tensor && !info.type.optional;
  fs::path path = folder / fmt::format("{}.{}", stem, plain ? "npy" : "pb");
  if (plain) {
    write_npy(path, value.tensor);
  } else {
    write_pb(path, value, info);
  }
  return path;
}

}  // namespace ulpine
