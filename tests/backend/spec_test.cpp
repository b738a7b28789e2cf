#include "backend/spec.h"

#include <gmock/gmock.h>

#include "backend/description.h"
#include "backend/support.h"
#include "base/random.h"

namespace ulpine {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Description kCompiler{
    .options = {{.key = "opt", .default_value = "O0", .choices = {"O0", "O3"}},
                {.key = "passes", .choices = {"FuseOps", "Fold"}, .list = true, .passes = true},
                {.key = "target"}},
    .unoptimised = {{"opt", {"O0"}}, {"passes", {}}}};

std::string complaint(std::string_view text) {
  return refusal([&] { validate(parse_spec(text), kCompiler); });
}

TEST(Spec, SplitsKeysAndLists) {
  const BackendSpec spec = parse_spec("tvm:passes=A+B,target=llvm -mattr=\\+avx2\\,-fma");
  EXPECT_EQ(spec.name, "tvm");
  EXPECT_THAT(spec.options.at("passes"), ElementsAre("A", "B"));
  EXPECT_THAT(spec.options.at("target"), ElementsAre("llvm -mattr=+avx2,-fma"));
}

TEST(Spec, ForgivesCaseAndSpaces) {
  EXPECT_EQ(parse_spec(" ORT: Opt = none, disable=A + B,"), parse_spec("ort:opt=none,disable=A+B"));
}

TEST(Spec, KeepsAPlusInAPath) {
  EXPECT_EQ(option_text(parse_spec("ort:lib=/c++/a:b.so"), "lib"), "/c++/a:b.so");
}

TEST(Spec, AnyValueSurvivesPrintingAndParsing) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    BackendSpec spec{"ort"};
    for (const char* key : {"a", "b", "b"}) {
      std::string value;
      for (int64_t n = random.between(1, 5); n > 0; --n) value += "x,+\\=:"[random.between(0, 5)];
      spec.options[key].push_back(value);
    }
    EXPECT_EQ(parse_spec(to_string(spec)), spec) << to_string(spec);
  }
}

TEST(Spec, RefusesBadSyntax) {
  EXPECT_THAT(complaint("ort:none"), HasSubstr("\"none\" is not key=value"));
  EXPECT_THAT(complaint("ort:=x"), HasSubstr("is not key=value"));
  EXPECT_THAT(complaint("ort:opt="), HasSubstr("opt has an empty value"));
  EXPECT_THAT(complaint("ort:opt=a,opt=b"), HasSubstr("opt is given twice"));
  EXPECT_THAT(complaint(""), HasSubstr("no backend \"\""));
}

TEST(Spec, NamesTheNearestMatch) {
  EXPECT_THAT(complaint("tmv"), AllOf(HasSubstr("\"tmv\""), HasSubstr("did you mean tvm?")));
  EXPECT_THAT(complaint("onnxruntime"), HasSubstr("did you mean ort?"));
  EXPECT_THAT(complaint("tvm:pases=Fold"), HasSubstr("did you mean passes?"));
  EXPECT_THAT(complaint("tvm:passes=Fold+FuseOp"),
              AllOf(HasSubstr("unknown pass \"FuseOp\""), HasSubstr("did you mean FuseOps?")));
  EXPECT_THAT(complaint("tvm:opt=O0+O3"), HasSubstr("opt takes one value"));
  EXPECT_EQ(complaint("tvm:opt=O3,passes=Fold+FuseOps,target=anything"), "");
}

TEST(Spec, TurningOptimisationOffKeepsOtherOptions) {
  EXPECT_EQ(to_string(unoptimised(parse_spec("tvm:opt=O3,passes=Fold,target=x"), kCompiler)),
            "tvm:opt=O0,target=x");
  EXPECT_EQ(to_string(unoptimised(parse_spec("tvm"), kCompiler)), "tvm");
}

}  // namespace
}  // namespace ulpine
