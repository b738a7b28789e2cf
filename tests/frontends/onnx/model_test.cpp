#include "base/files.h"
#include "frontends/onnx/helpers.h"
#include "frontends/onnx/model_family.h"
#include "frontends/onnx/onnx_subject.h"
#include "frontends/onnx/proto/wire.h"
#include "frontends/onnx/schemas/functions.h"
#include "frontends/onnx/schemas/shapes.h"
#include "ir/limits.h"
#include "ir/types.h"
#include "ir/walk.h"
#include "tensor/literal.h"

namespace ulpine {
namespace {

std::string why_refused(const std::string& graph, int opset = 21) {
  return refusal([&] { model_of(graph, opset); });
}

std::string unary(const std::string& nodes) {
  return "g (float[2] x) => (float[2] y) {" + nodes + "}";
}

TEST(Wire, OperatorsAreFoundAtAnyDepthAndOnlyInNodes) {
  // The weight's bytes would read as the field op_type = "Relu".
  const std::string bytes = *model_bytes(model_of(R"(g (bool c, float[2] x) => (float y)
    <uint8[6] w = {34, 4, 82, 101, 108, 117}> {
    y = If(c) <then_branch = t () => (float a) { a = ReduceL1<keepdims = 0>(x) },
               else_branch = e () => (float b) { b = ReduceL2<keepdims = 0>(x) }>
  })"),
                                         1 << 20);
  EXPECT_THAT(operators_in(bytes), testing::UnorderedElementsAre("If", "ReduceL1", "ReduceL2"));
  EXPECT_THROW(operators_in(std::string_view(bytes).substr(0, bytes.size() / 2)), InputError);
}

std::string function(const std::string& name, const std::string& body) {
  return fmt::format(
      "<domain: \"local\", opset_import: [\"\" : 21, \"local\" : 1]> {} (a) => (b) {{{}}}", name,
      body);
}

std::string nested_ifs(int depth) {
  std::string opening;
  std::string closing;
  for (int i = 0; i < depth; ++i) {
    opening += fmt::format(
        "v{0} = If (c) <else_branch = e () => (float[2] w{0}) {{ w{0} = Neg (x) }},"
        " then_branch = t () => (float[2] v{1}) {{",
        i, i + 1);
    closing += "}>";
  }
  return fmt::format("g (float[2] x, bool c) => (float[2] v0) {{ {} v{} = Abs (x) {} }}", opening,
                     depth, closing);
}

TEST(Model, RefusesInvalidGraphsAndSaysWhy) {
  const std::pair<const char*, const char*> faults[] = {
      {"a = Add (x, y) y = Neg (a)", "cycle"},
      {"y = Neg (y)", "cycle"},
      {"y = Sum (x, \"\")", "left out"},
      {"y = DepthToSpace <blocksize = 4294967296> (x)", "too large"},
      {"y = Neg (x) y = Abs (x)", "\"y\" is defined twice"},
      {"y = Constant <value = float[2] {1, 2}> () x = Neg (y)", "\"x\" is defined twice"},
      {"y = Neg (z)", "nothing defines its input \"z\""},
      {"z = Neg (x)", "the output \"y\""},
      {"y = Rellu (x)", "no such operator"},
      {"y = Swish (x)", "opset 21 is older"},
      {"y = Add (x)", "input size 1"},
      {"y = Relu <alpha = 1.0> (x)", "alpha"},
      {"y = Cast <to = 7> (x)", "declared as float32[2], but is int64[2]"},
      {"n = Cast <to = 7> (x) y = Add (x, n)", "float32[2], int64[2]"},
      {"c = Constant <value = float[3] {1, 2, 3}> () y = Add (x, c)", "float32[2], float32[3]"},
      {"y = Constant <value = float[9999999999] {1}> ()", "needs 9999999999 values"},
      {"a = com.microsoft.Inverse (x) b = Shape (x) y = Add (x, b)", "int64[1]"},
      {"y = com.microsoft.BiasGelu (x)", "lacks its input B"},
      {"y = com.microsoft.QuickGelu <alpha = 1> (x)", "\"alpha\" has the wrong type"},
      {"n = Shape (x) y = com.microsoft.FastGelu (x, n)", "bias cannot be int64[1]"},
      {"y = SwiGLU (x, x)", "opset 21 is older"},
      {"y = Neg (x", "not valid ONNX text"},
  };
  for (const auto& [nodes, cause] : faults)
    EXPECT_THAT(why_refused(unary(nodes)), HasSubstr(cause));
}

TEST(Model, TypesThatWeLackAreUnsupported) {
  EXPECT_THROW(model_of("g (string[2] x) => (string[2] y) {y = Identity (x)}"), Unsupported);
  EXPECT_THROW(model_of("g (map(int64, float) x) => (float y) {y = local.F (x)}"), Unsupported);
  EXPECT_THROW(model_of(unary("s = Cast <to = 8> (x) y = Cast <to = 1> (s)")), Unsupported);
  EXPECT_THROW(model_of(unary("y = Neg (x)"), kNewestOpset + 1), Unsupported);
}

TEST(Model, SortsByWhatSubgraphsCaptureAndKeepsPlaces) {
  const Model model = model_of(R"(g (float[2] x, bool c) => (float[2] y) {
    y = If (c) <then_branch = t () => (float[2] r) { r = Neg (q) q = Abs (late) },
                else_branch = e () => (float[2] s) { s = Add (x, late) }>
    late = Exp (x) })");
  const Node& branch = model.graph.nodes[1];
  EXPECT_EQ(model.graph.nodes[0].index, 1);
  EXPECT_EQ(branch.index, 0);
  EXPECT_EQ((*branch.find<std::shared_ptr<const Graph>>("then_branch"))->nodes[0].op, "Abs");
  EXPECT_THAT(captured_names(branch), ElementsAre("x", "late"));
}

TEST(Model, DropsStaleAnnotations) {
  const Model model =
      model_of("g (float[N,2] x) => (float[N,5] y) <int64[7] a> {a = Neg (x) y = Abs (a)}");
  EXPECT_EQ(describe(model.graph.types.at("a")), "float32[N,2]");
  EXPECT_EQ(describe(model.graph.outputs[0].type), "float32[N,?]");
}

TEST(Model, AcceptsOnnxRuntimesOperators) {
  const Model model = model_of(
      unary("a = com.microsoft.Inverse (x) b = LayerNormalization (a, x) y = Neg (b)"), 11);
  EXPECT_EQ(model.opsets.at("com.microsoft"), 1);
  EXPECT_FALSE(model.graph.types.contains("a"));
}

TEST(Model, ConvertsOldBroadcasting) {
  const Model model = model_of(R"(g (float[2,3] x) => (float[2,3] y) <float[2] w = {1, 2}> {
    a = Neg (x) y = Add <broadcast = 1, axis = 0> (a, w) })",
                               6);
  EXPECT_EQ(model.opsets.at(""), kOldestOpset);
  const Node& add = model.graph.nodes.back();
  EXPECT_EQ(add.index, 1);
  EXPECT_EQ(describe(model.graph.types.at(add.inputs[1])), "float32[2,1]");
}

TEST(Model, LimitsNesting) {
  EXPECT_EQ(why_refused(nested_ifs(kDeepestSubgraph)), "accepted");
  EXPECT_THAT(why_refused(nested_ifs(kDeepestSubgraph + 1)), HasSubstr("more than 30 deep"));
  EXPECT_THAT(why_refused(nested_ifs(20000)), HasSubstr("more than 30 deep"));
}

TEST(Model, LimitsFunctions) {
  const std::string main = unary("y = local.F0 (x)");
  EXPECT_THAT(
      why_refused(main + function("F0", "b = local.F1 (a)") + function("F1", "b = local.F0 (a)")),
      HasSubstr("calls itself"));
  const auto chain = [&](int length, const char* body) {
    std::string text = main + function(fmt::format("F{}", length - 1), "b = Neg (a)");
    for (int i = 1; i < length; ++i) {
      text += function(fmt::format("F{}", i - 1), fmt::format(fmt::runtime(body), i));
    }
    return why_refused(text);
  };
  EXPECT_EQ(chain(kDeepestCall, "b = local.F{} (a)"), "accepted");
  EXPECT_THAT(chain(kDeepestCall + 1, "b = local.F{} (a)"), HasSubstr("more than 64 deep"));
  EXPECT_THAT(chain(40, "c = local.F{0} (a) b = local.F{0} (c)"), HasSubstr("expand to more than"));
  EXPECT_THAT(why_refused(main + function("F0", "b = Not (a)")), HasSubstr("(Not)"));
}

TEST(Model, TextAndBinaryKeepEveryBit) {
  Model model = model_of(unary("[\"a \\\"name\\\"\"] y = LeakyRelu <alpha = 0.123456789> (x)"));
  for (const char* literal : {"4xf32=0.1 1e-45 -inf -0", "2xf64=0.1 5e-324", "1xf16=-0.1",
                              "3xi4=-8 7 1", "5xui2=3 0 1 2 3", "3xf4e2m1fn=-6 0.5 1",
                              "ui64=18446744073709551615", "2xi1=1 0", "0xi8", "999xf32=2"}) {
    model.graph.initializers.push_back({literal, parse_literal(literal)});
  }
  const TempDir folder;
  save_model(model, folder.path() / "m.onnx");
  for (const Model& again :
       {load_model(folder.path() / "m.onnx"), parse_model(model_to_text(model))}) {
    EXPECT_EQ(again.graph.nodes[0].name, "a \"name\"");
    EXPECT_EQ(*again.graph.nodes[0].find<float>("alpha"), 0.123456789F);
    ASSERT_EQ(again.graph.initializers.size(), model.graph.initializers.size());
    for (const auto& [literal, value] : again.graph.initializers) {
      const Tensor original = parse_literal(literal);
      EXPECT_EQ(describe(value), describe(original));
      EXPECT_EQ(std::string(value.data<char>(), value.byte_size()),
                std::string(original.data<char>(), original.byte_size()));
    }
  }
}

TEST(Model, OffersItsFileOnlyIfNothingWasRepaired) {
  const TempDir folder;
  const auto path = folder.path() / "m.onnx";
  Model model = model_of(unary("a = Neg (x) y = Abs (a)"));
  save_model(model, path);
  EXPECT_EQ(load_subject(path)->file(), path);
  std::swap(model.graph.nodes[0], model.graph.nodes[1]);
  save_model(model, path);
  EXPECT_EQ(load_subject(path)->file(), "");
}

TEST(Model, RefusesEveryTruncation) {
  const TempDir folder;
  const auto path = folder.path() / "m.onnx";
  save_model(model_of(nested_ifs(1)), path);
  const std::string bytes(map_file(path).view());
  for (size_t size = 0; size < bytes.size(); ++size) {
    write_file(path, bytes.substr(0, size));
    EXPECT_THAT(refusal([&] { load_model(path); }), HasSubstr("m.onnx: ")) << size;
  }
}

TEST(Functions, BindAttributesAndAbsentInputsInSubgraphs) {
  const Model model =
      model_of(R"(g (float[2] x, bool c) => (float[2] y) {y = local.F <p = 2.0> (c, x)}
    <domain: "local", opset_import: ["" : 21]> F <p, q: float = 3.0, r> (c, a, low) => (b) {
      b = If (c) <then_branch = t () => (float[2] s) {
                    u = Selu <alpha: float = @p, gamma: float = @q> (a)
                    v = Elu <alpha: float = @r> (u)
                    s = Clip (v, low) },
                  else_branch = e () => (float[2] n) { n = Neg (a) }> })");
  const auto body = function_body(model.graph.nodes[0], {}, model.opsets, model.functions.get());
  const auto& nodes =
      (*body->graph.nodes[0].find<std::shared_ptr<const Graph>>("then_branch"))->nodes;
  EXPECT_EQ(body->graph.inputs.size(), 2);
  EXPECT_EQ(*nodes[0].find<float>("alpha"), 2);
  EXPECT_EQ(*nodes[0].find<float>("gamma"), 3);
  EXPECT_TRUE(nodes[1].attributes.empty());
  EXPECT_THAT(nodes[2].inputs, ElementsAre("v", ""));
}

TEST(Functions, ComeFromSchemasWithTheirDefaults) {
  const auto body_of = [](const char* op, int64_t opset) {
    const Node node{.op = op, .inputs = {"x"}, .outputs = {"y"}};
    return function_body(node, std::vector<Type>{{DType::f32}}, {{"", opset}}, nullptr);
  };
  // LeakyRelu-16's body begins with its alpha, which the specification defaults to 0.01.
  EXPECT_EQ(*body_of("LeakyRelu", 17)->graph.nodes[0].find<float>("value_float"), 0.01F);
  // ReduceMax takes its axes as an input from opset 18 on.
  for (const int64_t opset : {13, 18}) {
    const Graph body = body_of("Softmax", opset)->graph;
    const auto reduce = std::ranges::find(body.nodes, "ReduceMax", &Node::op);
    EXPECT_EQ(reduce->inputs.size(), opset == 18 ? 2 : 1);
  }
  EXPECT_FALSE(body_of("Neg", 21));
}

TEST(Shapes, FollowExportersArithmeticInOldOpsets) {
  const Model model = model_of(R"(g (float[N,S,8] x) => (float[?,?,?] y)
      <int64 one = {1}, int64[1] two = {2}, int64[1] last = {-1}, int64[1] end = {99}> {
    shape = Shape (x)
    s = Gather (shape, one)
    row = Unsqueeze <axes = [0]> (s)
    twice = Mul (row, two)
    width = Slice (shape, last, end)
    half = Div (width, two)
    target = Concat <axis = 0> (last, twice, half)
    y = Reshape (x, target) })",
                               11);
  const std::vector<Data> inputs = {parse_literal("3x5x8xf32")};
  EXPECT_EQ(describe(infer_types(model, inputs).at("y")), "float32[3,10,4]");
}

TEST(SharedWeights, AScratchFileHoldsATensorOnceAndStaysBounded) {
  constexpr int64_t kElements = 1 << 15;
  const auto weighing = [](double value) {
    Model model = model_of("g (float[1] x) => (float[?] y) <float w = {0}> { y = Mul(x, w) }");
    model.graph.types.clear();
    model.graph.initializers[0].value =
        Tensor::from_doubles(DType::f32, {kElements}, std::vector(kElements, value));
    return model;
  };
  const TempDir folder;
  SharedWeights weights(folder.path() / "data", SharedWeights::Use::scratch);
  const auto tensors_after = [&](const Model& model) {
    weights.drop_unused();
    weights.save(model, {}, folder.path() / "model.onnx");
    const SubjectPtr loaded = load_subject(folder.path() / "model.onnx");
    EXPECT_EQ(fingerprint(loaded->model()), fingerprint(model));
    EXPECT_TRUE(has_external_data(*loaded->changed_to(model)));
    return std::filesystem::file_size(folder.path() / "data") / (kElements * sizeof(float));
  };
  const Model first = weighing(-1);
  EXPECT_EQ(tensors_after(first), 1);
  EXPECT_EQ(tensors_after(first), 1);
  for (int value = 0; value < 8; ++value) EXPECT_LE(tensors_after(weighing(value)), 3);
  EXPECT_LE(tensors_after(first), 3);
}

TEST(Walk, ASingleNodeModelTakesEachInputOnce) {
  const Node node{.op = "Clip", .inputs = {"x", "", "x"}, .outputs = {"y"}};
  const Tensor x = parse_literal("f64=1");
  const Model model = single_node_model(node, {{"", 21}}, std::vector<Data>{x, {}, x});
  ASSERT_EQ(model.graph.inputs.size(), 1);
  EXPECT_EQ(describe(parse_model(model_to_text(model)).graph.outputs[0].type), "float64[]");
}

}  // namespace
}  // namespace ulpine
