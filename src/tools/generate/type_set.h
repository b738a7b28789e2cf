#pragma once

#include <cstdint>

#include "tensor/dtype.h"

namespace ulpine::generation {

using TypeSet = uint32_t;  // one bit for each DType

constexpr TypeSet only(DType dtype) { return TypeSet{1} << static_cast<int>(dtype); }
constexpr bool has(TypeSet types, DType dtype) { return (types & only(dtype)) != 0; }

constexpr TypeSet kBool = only(DType::boolean);
constexpr TypeSet kF16 = only(DType::f16);
constexpr TypeSet kF32 = only(DType::f32);
constexpr TypeSet kF64 = only(DType::f64);
constexpr TypeSet kBf16 = only(DType::bf16);
constexpr TypeSet kI8 = only(DType::i8);
constexpr TypeSet kU8 = only(DType::u8);
constexpr TypeSet kI16 = only(DType::i16);
constexpr TypeSet kI32 = only(DType::i32);
constexpr TypeSet kI64 = only(DType::i64);

constexpr TypeSet kSingle = kF32 | kF16;  // runtimes compute float16 through float32
constexpr TypeSet kReal = kSingle | kF64;
constexpr TypeSet kFloats = kReal | kBf16;
constexpr TypeSet kBytes = kI8 | kU8;
constexpr TypeSet kShorts = kI16 | only(DType::u16);
constexpr TypeSet kLongs = kI32 | kI64;
constexpr TypeSet kUnsignedLongs = only(DType::u32) | only(DType::u64);
constexpr TypeSet kSigned = kI8 | kI16 | kLongs;
constexpr TypeSet kIntegers = kBytes | kShorts | kLongs | kUnsignedLongs;
constexpr TypeSet kUsual = kReal | kLongs;
constexpr TypeSet kWide = kFloats | kLongs | kUnsignedLongs;
constexpr TypeSet kNumbers = kReal | kIntegers;
constexpr TypeSet kPlain = kNumbers | kBool;
constexpr TypeSet kAny = kPlain | kBf16;
constexpr TypeSet kNibbles = only(DType::i4) | only(DType::u4);
constexpr TypeSet kFloat8 =
    only(DType::f8e4m3fn) | only(DType::f8e4m3fnuz) | only(DType::f8e5m2) | only(DType::f8e5m2fnuz);

// Nearly every operator takes bfloat16 from opset 22, and only some before.
constexpr TypeSet types_at(int64_t opset) {
  return kPlain | (opset >= 19 ? kFloat8 : 0) | (opset >= 21 ? kNibbles : 0) |
         (opset >= 22 ? kBf16 : 0);
}

}  // namespace ulpine::generation
