#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "tensor/literal.h"

namespace ulpine {
namespace {

using testing::ElementsAre;

TEST(Literal, TakesIreesForms) {
  EXPECT_THAT(parse_literal("2x2xf32=0.5").to_doubles(), ElementsAre(0.5, 0.5, 0.5, 0.5));
  EXPECT_THAT(parse_literal("2xi32=1 -2").to_integers(), ElementsAre(1, -2));
  EXPECT_THAT(parse_literal("2x2xsi8=[[1 2][3,+4]]").to_integers(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(parse_literal("2xF16=-inf 1e-1").to_doubles(), ElementsAre(-INFINITY, 0x1.998p-4));
  EXPECT_THAT(parse_literal("3xi1=true 0 1").to_integers(), ElementsAre(1, 0, 1));
  EXPECT_THAT(parse_literal("2xbf16").to_doubles(), ElementsAre(0, 0));
  EXPECT_EQ(parse_literal("ui64=18446744073709551615").data<uint64_t>()[0], UINT64_MAX);
  EXPECT_EQ(describe(parse_literal("i64=3")), "int64[]");
  EXPECT_EQ(describe(parse_literal("0x3xf32=1")), "float32[0,3]");
  EXPECT_EQ(describe(parse_literal("1xi8=200", DType::u8)), "uint8[1]");
}

TEST(Literal, ReadsRawBytes) {
  const TempDir folder;
  const std::string path = folder.path() / "x.bin";
  write_file(path, "\x01\x02\x03\x04");
  EXPECT_THAT(parse_literal("2xi16=@" + path).to_integers(), ElementsAre(0x0201, 0x0403));
  EXPECT_THROW(parse_literal("3xi16=@" + path), InputError);
}

TEST(Literal, RefusesWhatItWouldHaveToChange) {
  for (const char* text :
       {"3xf32=1 2", "si8=128", "i8=256", "ui8=-1", "i32=1.5", "f16=70000", "f32=one", "-1xf32=0",
        "2xf33=0", "i1=2", "999999x999999x999999xf32=0"}) {
    EXPECT_THROW(parse_literal(text), InputError) << text;
  }
}

TEST(Tensor, IntegersWrapAndStayExact) {
  const Tensor wide = parse_literal("4xi64=9007199254740993 -9 8 256");
  EXPECT_EQ(convert(wide, DType::u64).integer_at(0), 9007199254740993);
  EXPECT_THAT(convert(wide, DType::i4).to_integers(), ElementsAre(1, 7, -8, 0));
  EXPECT_THAT(convert(wide, DType::u2).to_integers(), ElementsAre(1, 3, 0, 0));
  EXPECT_THAT(convert(wide, DType::boolean).to_integers(), ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(convert(parse_literal("2xf32=-1.9 1.9"), DType::i8).to_integers(),
              ElementsAre(-1, 1));
}

TEST(Tensor, ViewsShareElementsAndKeepThemAlive) {
  const Tensor row = parse_literal("2x2xi16=1 2 3 4").view(2, {2});
  EXPECT_THAT(row.to_integers(), ElementsAre(3, 4));
  EXPECT_EQ(row.reshaped({1, 2}).bytes(), row.bytes());
  EXPECT_THROW(row.reshaped({3}), InputError);
}

TEST(DType, EveryWordIsTakenAloneAndInALiteral) {
  for (const auto& [word, dtype] : {std::pair("fp16", DType::f16),
                                    {"HALF", DType::f16},
                                    {"torch.float16", DType::f16},
                                    {"jnp.bfloat16", DType::bf16},
                                    {"float", DType::f32},
                                    {"FP32 ", DType::f32},
                                    {"fp64", DType::f64},
                                    {"fp8e5m2", DType::f8e5m2},
                                    {"si32", DType::i32},
                                    {"bool", DType::boolean}}) {
    EXPECT_EQ(dtype_from_name(word), dtype) << word;
    EXPECT_EQ(parse_literal(fmt::format("2x{}", word)).dtype(), dtype) << word;
  }
  for (const char* word : {"", ".", "fp", "f31", "tf32", "undefined"}) {
    EXPECT_FALSE(dtype_from_name(word)) << word;
  }
}

TEST(Literal, APathOrANameIsNoScalar) {
  for (const char* text : {"half", "fp16", "data.f32", "float=x.npy"}) {
    EXPECT_FALSE(is_literal(text)) << text;
  }
  for (const char* text : {"f32", "float32=1", "si8=-1"}) EXPECT_TRUE(is_literal(text)) << text;
  EXPECT_EQ(parse_literal("i8=200", DType::u8).dtype(), DType::u8);
}

TEST(DType, NamesAndLimits) {
  for (const DTypeInfo& type : all_dtypes()) {
    EXPECT_EQ(dtype_from_name(type.name), type.dtype);
    EXPECT_EQ(dtype_from_name(type.short_name), type.dtype);
  }
  EXPECT_EQ(lowest_integer(DType::i64), INT64_MIN);
  EXPECT_EQ(lowest_integer(DType::i2), -2);
  EXPECT_EQ(highest_integer(DType::u4), 15);
}

}  // namespace
}  // namespace ulpine
