#include "tensor/dtype.h"

#include <array>

#include "base/text.h"

namespace ulpine {
namespace {

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::f32, "float32", "f32", 32, true, true},
    {DType::f64, "float64", "f64", 64, true, true},
    {DType::f16, "float16", "f16", 16, true, true},
    {DType::bf16, "bfloat16", "bf16", 16, true, true},
    {DType::f8e4m3fn, "float8_e4m3fn", "f8e4m3fn", 8, true, true},
    {DType::f8e4m3fnuz, "float8_e4m3fnuz", "f8e4m3fnuz", 8, true, true},
    {DType::f8e5m2, "float8_e5m2", "f8e5m2", 8, true, true},
    {DType::f8e5m2fnuz, "float8_e5m2fnuz", "f8e5m2fnuz", 8, true, true},
    {DType::f8e8m0, "float8_e8m0fnu", "f8e8m0fnu", 8, true, false},
    {DType::f4e2m1, "float4_e2m1fn", "f4e2m1fn", 4, true, true},
    {DType::i64, "int64", "i64", 64, false, true},
    {DType::i32, "int32", "i32", 32, false, true},
    {DType::i16, "int16", "i16", 16, false, true},
    {DType::i8, "int8", "i8", 8, false, true},
    {DType::i4, "int4", "i4", 4, false, true},
    {DType::i2, "int2", "i2", 2, false, true},
    {DType::u64, "uint64", "ui64", 64, false, false},
    {DType::u32, "uint32", "ui32", 32, false, false},
    {DType::u16, "uint16", "ui16", 16, false, false},
    {DType::u8, "uint8", "ui8", 8, false, false},
    {DType::u4, "uint4", "ui4", 4, false, false},
    {DType::u2, "uint2", "ui2", 2, false, false},
    {DType::boolean, "bool", "i1", 1, false, false},
});

constexpr auto kByCode = [] {
  std::array<DTypeInfo, static_cast<size_t>(DType::i2) + 1> table{};
  table.fill({DType::undefined, "undefined", "undefined", 0, false, false});
  for (const DTypeInfo& entry : kDTypes) table[static_cast<size_t>(entry.dtype)] = entry;
  return table;
}();

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kDTypes; }

const DTypeInfo& info(DType dtype) { return kByCode[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_from_onnx(int64_t code) {
  if (code < 0 || code >= std::ssize(kByCode) || kByCode[code].dtype == DType::undefined) return {};
  return kByCode[code].dtype;
}

std::optional<DType> dtype_from_name(std::string_view name) {
  std::string lower = lowercase(trim(name.substr(name.rfind('.') + 1)));
  if (lower == "half") return DType::f16;
  if (lower == "float") return DType::f32;
  if (lower.starts_with("fp")) lower.erase(1, 1);
  if (lower.starts_with("si")) lower.erase(0, 1);
  for (const DTypeInfo& entry : kDTypes) {
    if (lower == entry.name || lower == entry.short_name) return entry.dtype;
  }
  return {};
}

int64_t lowest_integer(DType dtype) {
  return info(dtype).is_signed ? -static_cast<int64_t>(highest_integer(dtype)) - 1 : 0;
}

uint64_t highest_integer(DType dtype) {
  return ~uint64_t{0} >> (64 - info(dtype).bits + (info(dtype).is_signed ? 1 : 0));
}

int64_t wrap_integer(int64_t value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const int unused = 64 - info(dtype).bits;
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return info(dtype).is_signed ? static_cast<int64_t>(high) >> unused
                               : static_cast<int64_t>(high >> unused);
}

}  // namespace ulpine
