#include "frontends/onnx/value_io.h"

#include <onnx/onnx_pb.h>
// Needs the macros of the header above.
#include <onnx/onnx-data.pb.h>

#include <algorithm>

#include "base/error.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/proto/wire.h"
#include "tensor/narrow_types.h"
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
  return restore_narrow_type(import_tensor(proto, source), wanted);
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

std::optional<size_t> place_named_in(const fs::path& path, std::span<const ValueInfo> infos,
                                     size_t first) {
  if (extension_of(path) != ".pb") return {};
  const MappedFile file = map_file(path);
  const std::string_view of_tensor = find_field(file.view(), onnx::TensorProto::kNameFieldNumber);
  static_assert(int{onnx::SequenceProto::kNameFieldNumber} ==
                int{onnx::OptionalProto::kNameFieldNumber});
  const std::string_view of_other = find_field(file.view(), onnx::SequenceProto::kNameFieldNumber);
  for (size_t i = first; i < infos.size(); ++i) {
    const auto& [name, type] = infos[i];
    if (!name.empty() && name == (type.sequence || type.optional ? of_other : of_tensor)) return i;
  }
  return {};
}

std::vector<fs::path> arrange_by_name(std::span<const fs::path> files,
                                      std::span<const ValueInfo> infos) {
  std::vector<fs::path> arranged(infos.size());
  std::vector<fs::path> unnamed;
  for (const fs::path& file : files) {
    std::optional<size_t> place = place_named_in(file, infos);
    if (!place) unnamed.push_back(file);
    // A model may list one value among its outputs twice.
    while (place && !arranged[*place].empty()) {
      const size_t taken = *place;
      place = place_named_in(file, infos, taken + 1);
      if (place) continue;
      refuse("{} and {} both hold \"{}\"", arranged[taken].string(), file.string(),
             infos[taken].name);
    }
    if (place) arranged[*place] = file;
  }
  for (const fs::path& file : unnamed) *std::ranges::find(arranged, fs::path()) = file;
  return arranged;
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
