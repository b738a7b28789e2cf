#include "tensor/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/foreign_files.h"
#include "base/text.h"
#include "tensor/narrow_types.h"
#include "tensor/unused_bits.h"

namespace ulpine {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostDimensions = 64;  // numpy's own limit

// "f4", as in numpy's `descr`; "V2" for a type that it cannot name.
std::string type_code(DType dtype) {
  const DTypeInfo& type = info(dtype);
  if (dtype == DType::boolean) return "b1";
  const char kind = !numpy_can_name(dtype) ? 'V' : type.is_float ? 'f' : type.is_signed ? 'i' : 'u';
  return fmt::format("{}{}", kind, size_of(dtype));
}

bool stored_as_bits(DType dtype) { return dtype != DType::undefined && type_code(dtype)[0] == 'V'; }

// What follows `key` in the header, which is a Python dictionary.
std::string_view entry(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse("its header has no '{}'", key);
  return trim(header.substr(colon + 1));
}

std::string_view read_descr(std::string_view header) {
  const std::string_view text = entry(header, "descr");
  if (text.starts_with('[')) refuse("it holds records, not numbers");
  const size_t end = text.empty() ? std::string_view::npos : text.find(text[0], 1);
  if (end == std::string_view::npos) refuse("its header names no type");
  return text.substr(1, end - 1);
}

Shape read_shape(std::string_view header) {
  std::string_view text = entry(header, "shape");
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) refuse("its shape is malformed");
  Shape shape;
  for (text = trim(text.substr(1, end - 1)); !text.empty();) {
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc() || shape.size() > kMostDimensions) refuse("its shape is malformed");
    text = {rest, text.end()};
    // Python 2 wrote "3L".
    text.remove_prefix(std::min(text.size(), text.find_first_not_of("L, ")));
  }
  return shape;
}

DType read_dtype(std::string_view code, DType wanted) {
  if (code.starts_with('O')) refuse("it holds pickled Python objects, which are never loaded");
  // ml_dtypes describes float8_e5m2 as "f1".
  if (code == "f1") return DType::f8e5m2;
  if (code.starts_with('V')) {
    if (stored_as_bits(wanted) && code == type_code(wanted)) return wanted;
    refuse("it holds raw bits ('{}'), which cannot be read as {}", code,
           wanted == DType::undefined ? "an unknown type" : name_of(wanted));
  }
  for (const DTypeInfo& type : all_dtypes()) {
    if (type_code(type.dtype) == code) return type.dtype;
  }
  refuse("its type '{}' is not a float, integer or bool type of ONNX", code);
}

void copy_from_fortran_order(std::string_view from, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const size_t width = size_of(tensor.dtype());
  Shape strides(shape.size(), 1);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  Shape position(shape.size(), 0);
  int64_t source = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::memcpy(tensor.bytes() + i * width, &from[source * width], width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++position[axis] < shape[axis]) break;
      source -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

void swap_bytes(const Tensor& tensor) {
  const size_t width = size_of(tensor.dtype());
  for (size_t at = 0; at < tensor.byte_size(); at += width) {
    std::reverse(tensor.bytes() + at, tensor.bytes() + at + width);
  }
}

// Leaves the elements in `bytes`.
std::string_view take_header(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic)) refuse("it is not a .npy file");
  const size_t version_at = kMagic.size();
  const int version = bytes.size() > version_at ? bytes[version_at] : 1;
  if (version < 1 || version > 3) refuse("its .npy version {} is unknown", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  const size_t start = version_at + 2 + length_bytes;
  uint32_t length = 0;
  if (bytes.size() >= start) std::memcpy(&length, &bytes[start - length_bytes], length_bytes);
  if (bytes.size() < start + length) refuse("it is cut short inside its header");
  const std::string_view header = bytes.substr(start, length);
  bytes.remove_prefix(start + length);
  return header;
}

struct Array {
  std::string_view header;
  std::string_view code;  // of its type, without the byte order
  Shape shape;
  std::string_view elements;
};

// Leaves what follows it in `bytes`.
Array take_array(std::string_view& bytes) {
  Array array{take_header(bytes)};
  const std::string_view descr = read_descr(array.header);
  array.code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  // Any type of the right size will do for raw bits.
  const DType dtype = array.code == "V1"   ? DType::u8
                      : array.code == "V2" ? DType::u16
                                           : read_dtype(array.code, DType::undefined);
  array.shape = read_shape(array.header);
  const size_t needed = element_count(array.shape) * size_of(dtype);
  if (needed > bytes.size()) {
    refuse("its header claims {}{} ({}), but only {} follow", name_of(dtype), describe(array.shape),
           describe_bytes(static_cast<double>(needed)),
           describe_bytes(static_cast<double>(bytes.size())));
  }
  array.elements = bytes.substr(0, needed);
  bytes.remove_prefix(needed);
  return array;
}

Tensor parse(std::string_view bytes, DType wanted) {
  const Array array = take_array(bytes);
  if (bytes.starts_with(kMagic)) {
    throw InputError("it holds several arrays, where one is wanted",
                     "save each in a file of its own, or give this one without a name");
  }
  const Tensor tensor(read_dtype(array.code, wanted), array.shape);
  if (entry(array.header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(array.elements, tensor);
  } else {
    std::memcpy(tensor.bytes(), array.elements.data(), array.elements.size());
  }
  if (read_descr(array.header).starts_with('>')) swap_bytes(tensor);
  clear_unused_bits(tensor);
  return restore_narrow_type(tensor, wanted);
}

void name_other_format(std::string_view bytes, std::string_view path) {
  if (!bytes.starts_with(kMagic)) naming(path, [&] { refuse_foreign_values(path, bytes); });
}

}  // namespace

std::vector<std::string_view> split_npy(std::string_view bytes, std::string_view origin) {
  name_other_format(bytes, origin);
  std::vector<std::string_view> arrays;
  while (arrays.empty() || bytes.starts_with(kMagic)) {
    const std::string_view start = bytes;
    naming(origin, [&] { take_array(bytes); });
    arrays.push_back(start.substr(0, start.size() - bytes.size()));
  }
  return arrays;
}

Tensor parse_npy(std::string_view bytes, std::string_view origin, DType wanted) {
  return naming(origin, [&] { return parse(bytes, wanted); });
}

Tensor read_npy(const std::filesystem::path& path, DType wanted) {
  const MappedFile file = map_file(path);
  name_other_format(file.view(), path.string());
  return parse_npy(file.view(), path.string(), wanted);
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  constexpr size_t kPreamble = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  if (tensor.shape().size() > kMostDimensions) {
    refuse("cannot write {}: .npy holds at most {} dimensions", path.string(), kMostDimensions);
  }
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : '<', type_code(tensor.dtype()),
                  fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPreamble + header.size()) % kAlignment, ' ') += '\n';

  AtomicFile file(path);
  file.write(fmt::format("{}\x01{}{}{}{}", kMagic, '\0', static_cast<char>(header.size()),
                         static_cast<char>(header.size() >> 8), header));
  file.write({tensor.data<char>(), tensor.byte_size()});
  file.commit();
}

}  // namespace ulpine
