#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ulpine {

// The numbers are those of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  undefined = 0,
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;        // as numpy and ml_dtypes spell it: "float32"
  std::string_view short_name;  // as in a literal: "f32"
  int bits;
  bool is_float;
  bool is_signed;
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);

// Empty for strings, complex numbers and unknown codes.
std::optional<DType> dtype_from_onnx(int64_t code);
// The one parser of type names. Besides both names above it takes "fp16", "half", "float" and
// MLIR's "si32", in any letter case, and after a module, as in "torch.float16".
std::optional<DType> dtype_from_name(std::string_view name);

inline std::string_view name_of(DType dtype) { return info(dtype).name; }
inline bool is_float(DType dtype) { return info(dtype).is_float; }
// Types narrower than a byte take a whole one, in its low bits, as in ml_dtypes.
inline size_t size_of(DType dtype) { return (info(dtype).bits + 7) / 8; }

// The limits of an integer or bool type.
int64_t lowest_integer(DType dtype);
uint64_t highest_integer(DType dtype);
// Keeps the low bits, as two's complement does. Bool gives 0 or 1; uint64 keeps its bit pattern.
int64_t wrap_integer(int64_t value, DType dtype);

}  // namespace ulpine
