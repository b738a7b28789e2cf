#include "base/files.h"
#include "frontends/onnx/helpers.h"
#include "frontends/onnx/model_folder.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/value_io.h"
#include "inputs/inputs.h"
#include "tensor/literal.h"
#include "tensor/npy.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

const std::string kPolygraphy = "tests/inputs/polygraphy/";

class Bind : public testing::Test {
 protected:
  std::vector<GivenInputs> bind(const InputOptions& options) {
    bound = onnx_subject(model, "model.onnx");
    return bind_inputs(bound, folder.path(), options);
  }
  SubjectPtr bound;
  std::string why_refused(const InputOptions& options) {
    return refusal([&] { bind(options); });
  }
  void store(const std::string& name, const char* literal) const {
    const fs::path path = folder.path() / name;
    make_directories(path.parent_path());
    if (path.extension() == ".pb") return write_pb(path, parse_literal(literal), {});
    write_npy(path, parse_literal(literal));
  }

  TempDir folder;
  Model model = model_of(R"(g (float[N,2] a, float[N,2] b, float[1] w = {1}) => (float[N,2] y) {
    y = Sum (a, b, w) })");
};

TEST_F(Bind, UnnamedValuesFillTheRestInOrder) {
  store("lr=0.1.npy", "1x2xf32=7");
  for (const std::string prefix : {"", "@", "b=", "b=@"}) {
    const auto values =
        bind({{prefix + (folder.path() / "lr=0.1.npy").string(), "a=1x2xf32=3 4"}})[0].values;
    EXPECT_THAT(values.at("a").tensor.to_doubles(), ElementsAre(3, 4));
    EXPECT_THAT(values.at("b").tensor.to_doubles(), ElementsAre(7, 7));
  }
}

TEST_F(Bind, SaysWhatIsWrong) {
  EXPECT_THAT(why_refused({{"2xui8"}}),
              HasSubstr("needs float32[N,2], but the literal holds uint8[2]"));
  EXPECT_THAT(why_refused({{"A=1x2xf32"}}), HasSubstr("did you mean \"a\""));
  EXPECT_THAT(why_refused({{"1x2xf32", "1x2xf32", "1xf32"}}), HasSubstr("one too many"));
  EXPECT_THAT(why_refused({{"a=1x2xf32", "a=1x2xf32"}}), HasSubstr("given twice"));
  EXPECT_THAT(why_refused({{"a=3"}}), HasSubstr("i64=3"));
  EXPECT_THAT(why_refused({{"a=absent.npy"}}), HasSubstr("absent.npy: No such file"));
  EXPECT_THAT(why_refused({.shapes = {"a=4x3"}}), HasSubstr("--shape gives [4,3]"));
  EXPECT_THAT(why_refused({.shapes = {"a=4x2"}, .dims = {"N=5"}}),
              HasSubstr("5 in --dim N=5, but 4"));
  EXPECT_THAT(why_refused({.dims = {"n=5"}}), HasSubstr("did you mean \"N\""));
  EXPECT_THAT(why_refused({.dims = {"N=-1"}}), HasSubstr("NAME=SIZE"));
}

TEST_F(Bind, TakesTwoLengthsForOneName) {
  const auto values = bind({{"1x2xf32", "3x2xf32"}})[0].values;
  EXPECT_THAT(values.at("b").tensor.shape(), ElementsAre(3, 2));
}

TEST_F(Bind, ReplacesAnInitializerThatIsAlsoAnInput) {
  const GivenInputs given = bind({{"w=1xf32=5"}})[0];
  EXPECT_EQ(bound->graph().initializers[0].value.double_at(0), 5);
  EXPECT_EQ(bound->file(), "");
  EXPECT_THAT(missing_inputs(model, given), ElementsAre("a", "b"));
}

TEST_F(Bind, DataSetsComeInNumericOrder) {
  for (int i = 0; i < 11; ++i) {
    store(fmt::format("test_data_set_{}/input_0.pb", i), fmt::format("1x2xf32={}", i).c_str());
    store(fmt::format("test_data_set_{}/input_1.pb", i), "1x2xf32");
  }
  const std::vector<GivenInputs> sets = bind({{"b=1x2xf32=9"}});
  ASSERT_EQ(sets.size(), 11);
  for (int i = 0; i < 11; ++i) EXPECT_EQ(sets[i].values.at("a").tensor.double_at(0), i);
  EXPECT_EQ(sets[10].values.at("b").tensor.double_at(0), 9);
  fs::remove_all(folder.path() / "test_data_set_4");
  EXPECT_THAT(why_refused({}), HasSubstr("test_data_set_4 is missing"));
}

TEST_F(Bind, AFolderHoldsAllInputsOrNone) {
  store("input_1.npy", "1x2xf32");
  EXPECT_THAT(why_refused({}), HasSubstr("input_0 is missing"));
  fs::rename(folder.path() / "input_1.npy", folder.path() / "input_0.npy");
  EXPECT_THAT(why_refused({}), HasSubstr("has 2 inputs"));
  EXPECT_THAT(refusal([&] { model_file(folder.path()); }), HasSubstr("holds no model.onnx"));
}

TEST_F(Bind, OutputsOfTheWrongShapeAreLeftToTheOracle) {
  SubjectPtr subject = onnx_subject(model);
  EXPECT_EQ(describe(bind_outputs(subject, std::vector<std::string>{"5xi8"})[0][0].tensor),
            "int8[5]");
}

// Polygraphy 0.53.6 made these files from the model beside them, with x = arange(6) + 10 * i and
// n = [1, 2, 3] + i in iteration i.
TEST(Polygraphy, GivesASampleForEachIteration) {
  SubjectPtr subject = load_subject(kPolygraphy + "model.onnxtxt");
  const auto inputs = bind_inputs(subject, "model", {{kPolygraphy + "inputs.json"}});
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_THAT(inputs[1].values.at("x").tensor.to_doubles(), ElementsAre(10, 11, 12, 13, 14, 15));
  const auto outputs = [&](const std::string& argument) {
    return bind_outputs(subject, {&argument, 1});
  };
  EXPECT_THAT(outputs(kPolygraphy + "outputs.json")[1][1].tensor.to_integers(),
              ElementsAre(4, 6, 8));
  const std::string both = kPolygraphy + "two_runners.json";
  EXPECT_THAT(refusal([&] { outputs(both); }), HasSubstr("choose one"));
  EXPECT_EQ(outputs("onnxrt-runner-N1=" + both)[0][0].tensor.double_at(5), -5);
  EXPECT_THAT(refusal([&] { outputs(kPolygraphy + "inputs.json"); }), HasSubstr("no output \"n\""));
}

TEST(Polygraphy, ReadsAFolderWithAFileForEachIteration) {
  SubjectPtr subject = load_subject(kPolygraphy + "model.onnxtxt");
  const auto inputs = bind_inputs(subject, "model", {{kPolygraphy + "inputs"}});
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_THAT(inputs[1].values.at("x").tensor.to_doubles(), ElementsAre(10, 11, 12, 13, 14, 15));
  const std::string folder = kPolygraphy + "outputs";
  EXPECT_THAT(bind_outputs(subject, {&folder, 1})[1][1].tensor.to_integers(), ElementsAre(4, 6, 8));
}

}  // namespace
}  // namespace ulpine
