#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "frontends/onnx/proto/proto.h"
#include "tensor/unused_bits.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

int elements_per_byte(DType dtype) {
  return dtype == DType::boolean ? 1 : std::max(1, 8 / info(dtype).bits);
}

// Whole elements or, where they are packed, bytes.
size_t stored_units(DType dtype, const Shape& shape) {
  return (element_count(shape) + elements_per_byte(dtype) - 1) / elements_per_byte(dtype);
}

size_t stored_bytes(DType dtype, const Shape& shape) {
  return stored_units(dtype, shape) * size_of(dtype);
}

void check_size(DType dtype, const Shape& shape, size_t needed, size_t held, const char* unit) {
  if (needed == held) return;
  refuse("{}{} needs {} {}, but its data has {}", name_of(dtype), describe(shape), needed, unit,
         held);
}

// `file` is the one that holds the bytes, or an empty one.
Tensor from_bytes(DType dtype, Shape shape, std::string_view bytes, const MappedFile& file) {
  check_size(dtype, shape, stored_bytes(dtype, shape), bytes.size(), "bytes");
  const int per_byte = elements_per_byte(dtype);
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0;
  if (file.mapped && aligned && info(dtype).bits >= 8) {
    std::byte* start = file.bytes.get() + (bytes.data() - file.view().data());
    return {dtype, std::move(shape), {file.bytes, start}};
  }
  Tensor tensor(dtype, std::move(shape));
  if (per_byte == 1) {
    file.move_out(bytes, tensor.bytes());
    clear_unused_bits(tensor);
    return tensor;
  }
  const int bits = 8 / per_byte;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i * bits / 8]);
    tensor.data<uint8_t>()[i] = byte >> (i * bits % 8) & ((1U << bits) - 1);
  }
  return tensor;
}

// The typed fields hold each element, or each packed byte, in the low bytes of a wider number.
template <typename Field>
Tensor from_field(DType dtype, Shape shape, const Field& field) {
  check_size(dtype, shape, stored_units(dtype, shape), field.size(), "values");
  const size_t width = size_of(dtype);
  std::string bytes(field.size() * width, '\0');
  for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * width], &field[i], width);
  return from_bytes(dtype, std::move(shape), bytes, {});
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// A link may not make us read, and save with a finding, any file of the user's. But a cache names
// its files by their content, which whoever made the link must have had.
bool is_in_cache(const fs::path& file) {
  constexpr size_t kShortestDigest = 30;
  const std::string name = file.filename();
  const auto is_digit = [](unsigned char c, bool) { return std::isxdigit(c) != 0; };
  return file.parent_path().filename() == "blobs" ||
         !std::ranges::search_n(name, kShortestDigest, true, is_digit).empty();
}

const MappedFile& external_file(const std::string& location, Source& source) {
  if (const auto found = source.external.find(location); found != source.external.end()) {
    return found->second;
  }
  if (source.path.empty()) refuse("its data is in another file, which needs the model in a file");
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(source.path).parent_path(), error);
  const fs::path named = (folder / location).lexically_normal();
  const auto escapes = [&] { refuse("its data \"{}\" is outside the model's folder", location); };
  if (fs::path(location).is_absolute() || !is_inside(named, folder)) escapes();
  const fs::path real = fs::canonical(named, error);
  if (error || !fs::is_regular_file(real, error)) {
    refuse("its data file {} is missing", named.string());
  }
  if (!is_inside(real, folder) && !is_in_cache(real) &&
      !is_inside(real, fs::canonical(source.path, error).parent_path())) {
    throw InputError(fmt::format("its data \"{}\" is a link to {}, outside the model's folder",
                                 location, real.string()),
                     "if you trust the model, copy its folder with cp -rL");
  }
  // ONNX's own loader refuses links and "..".
  source.repaired |= real != named || fs::hard_link_count(real, error) > 1 ||
                     location.find("..") != std::string::npos;
  return source.external[location] = map_file(real);
}

// The specification asks for the whole file's. Some writers give that of the tensor's own bytes.
void verify(const std::string& checksum, const std::string& location, std::string_view own,
            Source& source) {
  const auto [known, fresh] = source.checksums.try_emplace(location);
  if (fresh) known->second = sha1(source.external.at(location).view());
  if (checksum == known->second || checksum == sha1(own)) return;
  throw InputError(fmt::format("its data file {} has the checksum {}, and should have {}", location,
                               known->second, checksum),
                   "the file is damaged, or belongs to another version of the model");
}

Tensor from_external(DType dtype, Shape shape, const onnx::TensorProto& proto, Source& source) {
  std::string location;
  std::string checksum;
  size_t offset = 0;
  size_t length = stored_bytes(dtype, shape);
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "checksum") checksum = lowercase(trim(entry.value()));
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const std::string_view text = entry.value();
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), entry.key() == "offset" ? offset : length);
    if (error != std::errc() || end != text.end()) refuse("its {} is \"{}\"", entry.key(), text);
  }
  if (location.empty()) refuse("its external data has no location");
  const MappedFile& file = external_file(location, source);
  if (offset > file.size || length > file.size - offset) {
    refuse("it needs {} bytes at offset {} of {}, which has only {}", length, offset, location,
           file.size);
  }
  const std::string_view bytes = file.view().substr(offset, length);
  if (!checksum.empty()) verify(checksum, location, bytes, source);
  return from_bytes(dtype, std::move(shape), bytes, file);
}

}  // namespace

DType import_dtype(int32_t code) {
  if (const auto dtype = dtype_from_onnx(code)) return *dtype;
  if (code == onnx::TensorProto::UNDEFINED) return DType::undefined;
  if (code == onnx::TensorProto::STRING) throw Unsupported("strings are not supported");
  if (code == onnx::TensorProto::COMPLEX64 || code == onnx::TensorProto::COMPLEX128) {
    throw Unsupported("complex numbers are not supported");
  }
  // The library that we link has no names for these.
  constexpr int32_t kFloat6E2M3 = 27, kFloat6E3M2 = 28;
  if (code == kFloat6E2M3 || code == kFloat6E3M2)
    throw Unsupported("6-bit floats are not supported");
  refuse("element type {} does not exist", code);
}

Tensor import_tensor(const onnx::TensorProto& proto, Source& source) {
  const DType dtype = import_dtype(proto.data_type());
  if (dtype == DType::undefined) refuse("it has no element type");
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return from_external(dtype, shape, proto, source);
  }
  if (proto.has_segment()) {
    const size_t begin = proto.segment().begin();
    const size_t end = proto.segment().end();
    if (begin >= end || end > source.file.size) throw Unsupported("it is stored in segments");
    return from_bytes(dtype, shape, source.file.view().substr(begin, end - begin), source.file);
  }
  if (proto.has_raw_data()) return from_bytes(dtype, shape, proto.raw_data(), {});
  switch (dtype) {
    case DType::f32: return from_field(dtype, shape, proto.float_data());
    case DType::f64: return from_field(dtype, shape, proto.double_data());
    case DType::i64: return from_field(dtype, shape, proto.int64_data());
    case DType::u32:
    case DType::u64: return from_field(dtype, shape, proto.uint64_data());
    default: return from_field(dtype, shape, proto.int32_data());
  }
}

Tensor import_tensor(const onnx::SparseTensorProto& proto, Source& source) {
  source.repaired = true;
  const Tensor values = import_tensor(proto.values(), source);
  Tensor dense = Tensor::zeros(values.dtype(), {proto.dims().begin(), proto.dims().end()});
  if (values.size() == 0) return dense;
  const Tensor indices = import_tensor(proto.indices(), source);
  // Either one index into the flattened tensor for each value, or one for each axis.
  const Shape limits = indices.rank() == 1 ? Shape{dense.size()} : dense.shape();
  if (indices.size() != values.size() * std::ssize(limits)) {
    refuse("{} sparse values have the indices {}", values.size(), describe(indices));
  }
  const size_t width = size_of(values.dtype());
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (const int64_t limit : limits) {
      const int64_t index = indices.integer_at(next++);
      if (index < 0 || index >= limit)
        refuse("sparse index {} is outside {}", index, describe(dense));
      place = place * limit + index;
    }
    std::memcpy(dense.bytes() + place * width, values.bytes() + i * width, width);
  }
  return dense;
}

Tensor packed(const Tensor& tensor) {
  const int bits = 8 / elements_per_byte(tensor.dtype());
  if (bits == 8) return tensor;
  const auto size = static_cast<int64_t>(stored_bytes(tensor.dtype(), tensor.shape()));
  Tensor bytes = Tensor::zeros(DType::u8, {size});
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const unsigned element = tensor.data<uint8_t>()[i] & ((1U << bits) - 1);
    bytes.data<uint8_t>()[i * bits / 8] |= element << (i * bits % 8);
  }
  return bytes;
}

void embed_elements(const Tensor& tensor, onnx::TensorProto& proto) {
  const Tensor bytes = packed(tensor);
  proto.set_raw_data(bytes.data<char>(), bytes.byte_size());
}

void export_tensor(const Tensor& tensor, onnx::TensorProto& proto, const ElementWriter& write) {
  proto.set_data_type(static_cast<int32_t>(tensor.dtype()));
  for (const int64_t dim : tensor.shape()) proto.add_dims(dim);
  write(tensor, proto);
}

}  // namespace ulpine
