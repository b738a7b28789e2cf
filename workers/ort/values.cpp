#include "values.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "process/failure.h"

namespace ulpine::ort {
namespace {

Owned<OrtTensorTypeAndShapeInfo> facts_of(const OrtValue* value) {
  return make(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
}

// ONNX Runtime numbers types as ONNX does, except that the last three are in this order.
constexpr std::array kLastTypes{DType::u2, DType::i2, DType::f8e8m0};
constexpr int kFirstOfLast = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;

std::optional<DType> dtype_of(int code) {
  const int place = code - kFirstOfLast;
  return place >= 0 && place < std::ssize(kLastTypes) ? kLastTypes[place] : dtype_from_onnx(code);
}

// Some versions report those three by their own numbers but take ONNX's, so this tries each.
ONNXTensorElementDataType code_of(DType dtype) {
  if (static_cast<int>(dtype) < kFirstOfLast) return static_cast<ONNXTensorElementDataType>(dtype);
  for (const DType other : kLastTypes) {
    const auto code = static_cast<ONNXTensorElementDataType>(other);
    try {
      const auto sample = make(api().ReleaseValue, api().CreateTensorAsOrtValue, allocator(),
                               nullptr, size_t{0}, code);
      ONNXTensorElementDataType reported{};
      check(api().GetTensorElementType(facts_of(sample.get()).get(), &reported));
      if (dtype_of(reported) == dtype) return code;
    } catch (const BackendFailure&) {
      continue;  // this version has no type of that number
    }
  }
  throw BackendFailure(Verdict::unsupported,
                       fmt::format("ONNX Runtime's C API cannot take {}", name_of(dtype)));
}

// ONNX Runtime packs types narrower than a byte, first element lowest.
bool is_packed(DType dtype) { return dtype != DType::boolean && info(dtype).bits < 8; }

void pack(const Tensor& from, uint8_t* to) {
  const int bits = info(from.dtype()).bits;
  std::fill_n(to, (from.size() * bits + 7) / 8, 0);
  for (int64_t i = 0; i < from.size(); ++i) {
    to[i * bits / 8] |= (from.data<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  }
}

void unpack(const uint8_t* from, const Tensor& to) {
  const int bits = info(to.dtype()).bits;
  for (int64_t i = 0; i < to.size(); ++i) {
    to.data<uint8_t>()[i] = (from[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
  }
}

void* elements(OrtValue* value) {
  void* data = nullptr;
  check(api().GetTensorMutableData(value, &data));
  return data;
}

Owned<OrtValue> tensor_to_ort(const Tensor& tensor) {
  const auto type = code_of(tensor.dtype());
  const Shape& shape = tensor.shape();
  if (is_packed(tensor.dtype()) || tensor.size() == 0) {
    Owned<OrtValue> value = make(api().ReleaseValue, api().CreateTensorAsOrtValue, allocator(),
                                 shape.data(), shape.size(), type);
    if (tensor.size() > 0) pack(tensor, static_cast<uint8_t*>(elements(value.get())));
    return value;
  }
  return make(api().ReleaseValue, api().CreateTensorWithDataAsOrtValue,
              allocator()->Info(allocator()), tensor.bytes(), tensor.byte_size(), shape.data(),
              shape.size(), type);
}

Tensor tensor_from_ort(Owned<OrtValue> value) {
  const auto facts = facts_of(value.get());
  ONNXTensorElementDataType code{};
  size_t rank = 0;
  check(api().GetTensorElementType(facts.get(), &code));
  check(api().GetDimensionsCount(facts.get(), &rank));
  Shape shape(rank);
  check(api().GetDimensions(facts.get(), shape.data(), rank));
  const std::optional<DType> dtype = dtype_of(code);
  if (!dtype) {
    throw BackendFailure(Verdict::unsupported,
                         fmt::format("an output has ONNX's element type {}, which ulpine lacks",
                                     static_cast<int>(code)));
  }
  if (element_count(shape) == 0) return {*dtype, shape};
  void* data = elements(value.get());
  if (is_packed(*dtype)) {
    Tensor tensor(*dtype, shape);
    unpack(static_cast<const uint8_t*>(data), tensor);
    return tensor;
  }
  return {
      *dtype, shape, {std::shared_ptr<OrtValue>(std::move(value)), static_cast<std::byte*>(data)}};
}

Owned<OrtValue> part_of(const OrtValue* value, size_t index) {
  return make(api().ReleaseValue, api().GetValue, value, static_cast<int>(index), allocator());
}

// What ZipMap gives: each map's values come in the order of its keys.
Tensor rows_of_maps(const std::vector<Tensor>& rows) {
  Tensor matrix(rows.front().dtype(), {std::ssize(rows), rows.front().size()});
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].byte_size() != rows.front().byte_size())
      throw BackendFailure(Verdict::unsupported, "an output has maps of different sizes");
    std::copy_n(rows[i].bytes(), rows[i].byte_size(), matrix.bytes() + i * rows[i].byte_size());
  }
  return matrix;
}

}  // namespace

Owned<OrtValue> to_ort(const Data& value) {
  if (value.kind == Data::Kind::none) return {nullptr, api().ReleaseValue};
  if (value.kind == Data::Kind::tensor) return tensor_to_ort(value.tensor);
  if (value.items.empty()) {
    throw BackendFailure(Verdict::unsupported,
                         "ONNX Runtime's C API cannot make an empty sequence");
  }
  std::vector<Owned<OrtValue>> items;
  std::vector<const OrtValue*> pointers;
  pointers.reserve(value.items.size());
  for (const Tensor& item : value.items) {
    pointers.push_back(items.emplace_back(tensor_to_ort(item)).get());
  }
  return make(api().ReleaseValue, api().CreateValue, pointers.data(), pointers.size(),
              ONNX_TYPE_SEQUENCE);
}

Data from_ort(Owned<OrtValue> value) {
  int present = 0;
  if (value) check(api().HasValue(value.get(), &present));
  if (present == 0) return {};
  ONNXType type{};
  check(api().GetValueType(value.get(), &type));
  if (type == ONNX_TYPE_TENSOR) return tensor_from_ort(std::move(value));
  if (type != ONNX_TYPE_SEQUENCE) {
    throw BackendFailure(Verdict::unsupported, "an output is neither a tensor nor a sequence");
  }
  size_t count = 0;
  check(api().GetValueCount(value.get(), &count));
  std::vector<Tensor> items(count);
  for (size_t i = 0; i < count; ++i) {
    Owned<OrtValue> item = part_of(value.get(), i);
    check(api().GetValueType(item.get(), &type));
    items[i] = tensor_from_ort(type == ONNX_TYPE_MAP ? part_of(item.get(), 1) : std::move(item));
  }
  if (type == ONNX_TYPE_MAP) return rows_of_maps(items);
  return Data(std::move(items));
}

}  // namespace ulpine::ort
