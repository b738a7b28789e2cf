#include "ir/operator_table.h"

#include <array>
#include <limits>

namespace ulpine {
namespace rows {
namespace {

using enum OpKind;

constexpr unsigned kPlain = 0;
constexpr double kNoLimit = std::numeric_limits<double>::infinity();

constexpr OperandFacts kAxesSince18 = {.shapes = {1}, .lists = {1}, .axes_since = 18};
constexpr OperandFacts kSequences = {.indices = {{4, {0, 0, "layout"}, true}},
                                     .along = {0, 0, "layout"}};

// clang-format off
constexpr OpFacts kOnnx[] = {
    {"Abs", pointwise, kKeepsZero | kShapeArithmetic},
    {"Acos", pointwise, kPlain, {.ranges = {{0, -1, 1}}}},
    {"Acosh", pointwise, kPlain, {.ranges = {{0, 1, kNoLimit}}}},
    {"Add", pointwise, kAllData | kKeepsSign | kShapeArithmetic},
    {"AffineGrid", other, kPlain, {.shapes = {1}, .lists = {1}}},
    {"And", pointwise, kAllData | kShapeArithmetic},
    {"ArgMax", other, kPlain, {.along = {0, 0, "axis"}}},
    {"ArgMin", other, kPlain, {.along = {0, 0, "axis"}}},
    {"Asin", pointwise, kPlain, {.ranges = {{0, -1, 1}}}},
    {"Asinh", pointwise},
    {"Atan", pointwise},
    {"Atanh", pointwise, kPlain, {.ranges = {{0, -1, 1}}}},
    {"Attention", other, kPlain, {.masks = {3}, .indices = {{6, {1, -2}, true}}, .along = {1, -2}}},
    {"AveragePool", pool, kKeepsSign | kKeepsZero},
    {"BatchNormalization", normalization, kPlain,
     {.per_channel = {1, 2, 3, 4}, .lists = {1, 2, 3, 4}, .ranges = {{4, 0, kNoLimit}}}},
    {"Bernoulli", random, kPlain, {.ranges = {{0, 0, 1}}}},
    {"BitCast"},
    {"BitShift", pointwise, kPlain, {.ranges = {{1, 0, 7}}}},
    {"BitwiseAnd", pointwise, kAllData},
    {"BitwiseNot", pointwise},
    {"BitwiseOr", pointwise, kAllData},
    {"BitwiseXor", pointwise, kAllData},
    {"BlackmanWindow", other, kPlain, {.shapes = {0}, .scalars = {0}}},
    {"Cast", move, kKeepsZero | kShapeArithmetic, {.copied = {0}}},
    {"CastLike", move, kPlain, {.copied = {0}}},
    {"CausalConvWithState", other, kConvolves},
    {"Ceil", step, kShapeArithmetic},
    {"Celu", pointwise},
    {"CenterCropPad", other, kPlain, {.shapes = {1}, .lists = {1}, .scalars = {1}}},
    {"Clip", pointwise, kShapeArithmetic, {.scalars = {1, 2}, .ranges = {{1, -2, 0}, {2, 0, 2}}}},
    {"Col2Im", other, kPlain, {.shapes = {1, 2}}},
    {"Compress", move},
    {"Concat", move, kAllData | kShapeArithmetic, {.copied = OperandSet::all()}},
    {"ConcatFromSequence", move, kContainers},
    {"Constant"},
    {"ConstantOfShape", other, kPlain, {.shapes = {0}, .lists = {0}}},
    {"Conv", product, kAllData | kConvolves, {.weights = {1}, .per_channel = {2}}},
    {"ConvInteger", integer_product, kConvolves, {.weights = {1}}},
    {"ConvTranspose", product, kAllData | kConvolves, {.per_channel = {2}}},
    {"Cos", pointwise},
    {"Cosh", pointwise},
    {"CumProd", other, kPlain, {.settings = {1}, .scalars = {1}, .ranges = {{1, 0, 0}}}},
    {"CumSum", other, kPlain, {.settings = {1}, .scalars = {1}, .ranges = {{1, 0, 0}}}},
    {"DFT", other, kRedefined, {.shapes = {1, 2}}},
    {"DeformConv", other, kConvolves},
    {"DepthToSpace", move, kPlain, {.copied = {0}}},
    {"DequantizeLinear", quantization, kScaled, {.ranges = {{1, 0.01, 0.1}}}},
    {"Det"},
    {"Div", pointwise, kAllData | kKeepsSign | kShapeArithmetic, {.divisors = {1}}},
    {"Dropout", move, kPlain,
     {.copied = {0}, .scalars = {1, 2}, .ranges = {{1, 0, 0.5}, {2, 0, 0}}}},
    {"DynamicQuantizeLinear", quantization, kScaled},
    {"Einsum", product, kAllData},
    {"Elu", pointwise},
    {"Equal", comparison, kAllData | kShapeArithmetic},
    {"Erf", pointwise},
    {"Exp", pointwise},
    {"Expand", move, kKeepsZero | kShapeArithmetic, {.shapes = {1}, .copied = {0}}},
    {"EyeLike"},
    {"Flatten", move, kKeepsZero | kShapeArithmetic, {.copied = {0}}},
    {"Floor", step, kShapeArithmetic},
    {"GRU", recurrent, kPlain, kSequences},
    {"Gather", move, kKeepsZero | kShapeArithmetic,
     {.copied = {0}, .indices = {{1, {0, 0, "axis"}}}}},
    {"GatherElements", move, kPlain, {.copied = {0}, .indices = {{1, {0, 0, "axis"}}}}},
    {"GatherND", move, kPlain, {.copied = {0}}},
    {"Gelu", pointwise},
    {"Gemm", product, kAllData, {.weights = {1}}},
    {"GlobalAveragePool", pool},
    {"GlobalLpPool", pool},
    {"GlobalMaxPool", pool},
    {"Greater", comparison, kAllData | kShapeArithmetic},
    {"GreaterOrEqual", comparison, kAllData},
    {"GridSample", other, kRedefined, {.ranges = {{1, -1.2, 1.2}}}},
    {"GroupNormalization", normalization, kStashes | kRedefined, {.per_channel = {1, 2}}},
    {"HammingWindow", other, kPlain, {.shapes = {0}, .scalars = {0}}},
    {"HannWindow", other, kPlain, {.shapes = {0}, .scalars = {0}}},
    {"HardSigmoid", pointwise},
    {"HardSwish", pointwise},
    {"Hardmax", softmax, kPlain, {.along = {0, -1, "axis"}}},
    {"Identity", move, kKeepsZero | kShapeArithmetic, {.copied = {0}}},
    {"If", control, kPlain, {.settings = {0}}},
    {"ImageDecoder"},
    {"InstanceNormalization", normalization, kPlain, {.per_channel = {1, 2}, .lists = {1, 2}}},
    {"IsInf", step},
    {"IsNaN", step},
    {"LRN", normalization},
    {"LSTM", recurrent, kPlain, kSequences},
    {"LayerNormalization", normalization, kAllData | kStashes},
    {"LeakyRelu", pointwise},
    {"Less", comparison, kAllData | kShapeArithmetic},
    {"LessOrEqual", comparison, kAllData},
    {"LinearAttention"},
    {"Log", pointwise, kPlain, {.ranges = {{0, 0, kNoLimit}}}},
    {"LogSoftmax", softmax, kPlain, {.along = {0, -1, "axis"}}},
    {"Loop", control, kPlain, {.settings = {0, 1}, .ranges = {{0, 2, 4}, {1, 1, 1}}}},
    {"LpNormalization", normalization, kPlain, {.along = {0, -1, "axis"}}},
    {"LpPool", pool},
    {"MatMul", product, kAllData, {.weights = {1}}},
    {"MatMulInteger", integer_product, kPlain, {.weights = {1}}},
    {"Max", pointwise, kAllData | kShapeArithmetic},
    {"MaxPool", pool, kKeepsSign | kKeepsZero},
    {"MaxRoiPool", pool},
    {"MaxUnpool", move, kPlain, {.shapes = {2}, .lists = {2}}},
    {"Mean", pointwise, kAllData | kKeepsSign},
    {"MeanVarianceNormalization", normalization},
    {"MelWeightMatrix", other, kPlain, {.shapes = {0, 1, 2, 3, 4}}},
    {"Min", pointwise, kAllData | kKeepsSign | kShapeArithmetic},
    {"Mish", pointwise},
    {"Mod", step, kAllData | kShapeArithmetic, {.divisors = {1}}},
    {"Mul", pointwise, kAllData | kKeepsSign | kShapeArithmetic},
    {"Multinomial", random},
    {"Neg", move, kKeepsZero | kShapeArithmetic},
    {"NegativeLogLikelihoodLoss", other, kPlain,
     {.ranges = {{2, 0, kNoLimit}}, .indices = {{1, {0, 1}}}}},
    {"NonMaxSuppression", other, kShapedByFloats, {.ranges = {{2, 1, 8}, {3, 0, 1}}}},
    {"NonZero"},
    {"Not", pointwise, kShapeArithmetic},
    {"OneHot", move, kShapedByFloats, {.shapes = {1}, .lists = {2}, .scalars = {1}}},
    {"Optional", move, kContainers},
    {"OptionalGetElement", move, kContainers},
    {"OptionalHasElement", other, kContainers},
    {"Or", pointwise, kAllData | kShapeArithmetic},
    {"PRelu", pointwise, kAllData},
    {"Pad", move, kShapeArithmetic, {.shapes = {1, 3}, .copied = {0}, .lists = {1, 3}}},
    {"Pow", pointwise, kAllData, {.ranges = {{1, 0, 3}}}},
    {"QLinearConv", integer_product, kConvolves | kScaled,
     {.weights = {3}, .per_channel = {8}, .ranges = {{1, 0.01, 0.1}, {4, 0.01, 0.1}, {6, 0.1, 1}}}},
    {"QLinearMatMul", integer_product, kScaled,
     {.weights = {3}, .ranges = {{1, 0.01, 0.1}, {4, 0.01, 0.1}, {6, 0.1, 1}}}},
    {"QuantizeLinear", quantization, kScaled, {.ranges = {{1, 0.01, 0.1}}}},
    {"RMSNormalization", normalization, kAllData | kStashes},
    {"RNN", recurrent, kPlain, kSequences},
    {"RandomNormal", random},
    {"RandomNormalLike", random},
    {"RandomUniform", random},
    {"RandomUniformLike", random},
    {"Range", other, kShapedByFloats, {.shapes = {0, 1, 2}, .scalars = {0, 1, 2}}},
    {"Reciprocal", pointwise, kKeepsSign, {.divisors = {0}}},
    {"ReduceL1", reduction, kPlain, kAxesSince18},
    {"ReduceL2", reduction, kPlain, kAxesSince18},
    {"ReduceLogSum", reduction, kPlain,
     {.shapes = {1}, .lists = {1}, .ranges = {{0, 0, kNoLimit}}, .axes_since = 18}},
    {"ReduceLogSumExp", reduction, kPlain, kAxesSince18},
    {"ReduceMax", reduction, kPlain,
     {.shapes = {1}, .copied = {0}, .lists = {1}, .axes_since = 18}},
    {"ReduceMean", reduction, kKeepsSign, kAxesSince18},
    {"ReduceMin", reduction, kPlain,
     {.shapes = {1}, .copied = {0}, .lists = {1}, .axes_since = 18}},
    {"ReduceProd", reduction, kShapeArithmetic, kAxesSince18},
    {"ReduceSum", reduction, kKeepsSign, {.shapes = {1}, .lists = {1}, .axes_since = 13}},
    {"ReduceSumSquare", reduction, kPlain, kAxesSince18},
    {"RegexFullMatch"},
    {"Relu", pointwise, kKeepsZero},
    {"Reshape", move, kKeepsZero | kShapeArithmetic, {.shapes = {1}, .copied = {0}, .lists = {1}}},
    {"Resize", other, kShapedByFloats, {.shapes = {1, 2, 3}, .lists = {3}}},
    {"ReverseSequence", move, kPlain,
     {.lists = {1}, .indices = {{1, {0, 0, "time_axis"}, true}}, .along = {0, 0, "time_axis"}}},
    {"RoiAlign", other, kRedefined,
     {.lists = {2}, .ranges = {{1, 0, kNoLimit}}, .indices = {{2, {0, 0}}}}},
    {"RotaryEmbedding", other, kPlain, {.indices = {{3, {1, 0}}}}},
    {"Round", step},
    {"STFT", other, kPlain, {.shapes = {1, 3}}},
    {"Scan", control},
    {"Scatter", move, kScatters, {.indices = {{1, {0, 0, "axis"}}}}},
    {"ScatterElements", move, kScatters, {.indices = {{1, {0, 0, "axis"}}}}},
    {"ScatterND", move, kShapeArithmetic | kScatters},
    {"Selu", pointwise},
    {"SequenceAt", move, kContainers, {.ranges = {{1, 0, 0}}}},
    {"SequenceConstruct", move, kContainers},
    {"SequenceEmpty", other, kContainers},
    {"SequenceErase", move, kContainers, {.ranges = {{1, 0, 0}}}},
    {"SequenceInsert", move, kContainers, {.ranges = {{2, 0, 0}}}},
    {"SequenceLength", other, kContainers},
    {"SequenceMap", control, kContainers},
    {"Shape", measure},
    {"Shrink", step},
    {"Sigmoid", pointwise},
    {"Sign", step},
    {"Sin", pointwise},
    {"Sinh", pointwise},
    {"Size", measure},
    {"Slice", move, kKeepsZero | kShapeArithmetic,
     {.shapes = {1, 2, 3, 4}, .copied = {0}, .lists = {1, 2, 3, 4}}},
    {"Softmax", softmax, kPlain, {.along = {0, -1, "axis"}}},
    {"SoftmaxCrossEntropyLoss", other, kPlain,
     {.ranges = {{2, 0, kNoLimit}}, .indices = {{1, {0, 1}}}}},
    {"Softplus", pointwise},
    {"Softsign", pointwise},
    {"SpaceToDepth", move, kPlain, {.copied = {0}}},
    {"Split", move, kShapeArithmetic, {.shapes = {1}, .copied = {0}, .lists = {1}}},
    {"SplitToSequence", move, kContainers, {.shapes = {1}, .lists = {1}, .scalars = {1}}},
    {"Sqrt", pointwise, kPlain, {.ranges = {{0, 0, kNoLimit}}}},
    {"Squeeze", move, kKeepsZero | kShapeArithmetic,
     {.shapes = {1}, .copied = {0}, .lists = {1}, .axes_since = 13}},
    {"StringConcat"},
    {"StringNormalizer"},
    {"StringSplit"},
    {"Sub", pointwise, kAllData | kShapeArithmetic},
    {"Sum", pointwise, kAllData | kKeepsSign},
    {"Swish", pointwise},
    {"Tan", pointwise},
    {"Tanh", pointwise},
    {"TensorScatter", move, kPlain, {.lists = {2}, .ranges = {{2, 0, 0}}}},
    {"TfIdfVectorizer"},
    {"ThresholdedRelu", step},
    {"Tile", move, kShapeArithmetic, {.shapes = {1}, .copied = {0}, .lists = {1}}},
    {"TopK", other, kPlain, {.shapes = {1}, .lists = {1}, .along = {0, -1, "axis"}}},
    {"Transpose", move, kKeepsZero | kShapeArithmetic, {.copied = {0}}},
    {"Trilu", move, kPlain, {.settings = {1}, .scalars = {1}, .ranges = {{1, -1, 1}}}},
    {"Unique", move},
    {"Unsqueeze", move, kKeepsZero | kShapeArithmetic,
     {.shapes = {1}, .copied = {0}, .lists = {1}, .scalars = {1}, .axes_since = 13}},
    {"Upsample", other, kShapedByFloats, {.shapes = {1}}},
    {"Where", pointwise, kAllData | kShapeArithmetic, {.copied = {1, 2}}},
    {"Xor", pointwise, kAllData},
};
// clang-format on

constexpr OpFacts as_in_onnx(std::string_view op) {
  return *std::ranges::lower_bound(kOnnx, op, {}, &OpFacts::name);
}

// Of other domains, only the operators that a tool needs to know.
constexpr OpFacts kMicrosoft[] = {
    {"Attention", other, kPlain, {.masks = {3}}},
    as_in_onnx("DequantizeLinear"),
    {"DynamicQuantizeMatMul", integer_product, kPlain, {.weights = {1}}},
    {"EmbedLayerNormalization", other, kPlain, {.indices = {{0, {2, 0}}, {1, {4, 0}}}}},
    {"GatherBlockQuantized", other, kPlain, {.indices = {{1, {0, 0, "gather_axis"}}}}},
    as_in_onnx("GatherND"),
    as_in_onnx("GridSample"),
    {"MatMulIntegerToFloat", integer_product, kPlain, {.weights = {1}}},
    as_in_onnx("Pad"),
    {"QAttention", other, kPlain, {.weights = {1}}},
    {"QGemm", integer_product, kPlain, {.weights = {3}}},
    {"QLinearAdd", other, kScaled},
    {"QLinearAveragePool", other, kScaled},
    {"QLinearConcat", other, kScaled},
    as_in_onnx("QLinearConv"),
    {"QLinearGlobalAveragePool", other, kScaled},
    {"QLinearLeakyRelu", other, kScaled},
    {"QLinearMul", other, kScaled},
    {"QLinearReduceMean", other, kScaled},
    {"QLinearSigmoid", other, kScaled},
    {"QLinearSoftmax", other, kScaled},
    {"QLinearWhere", other, kScaled},
    as_in_onnx("QuantizeLinear"),
    as_in_onnx("Range"),
    as_in_onnx("Trilu"),
};

constexpr OpFacts kMl[] = {
    {"ArrayFeatureExtractor", other, kPlain, {.indices = {{1, {0, -1}}}}},
};

constexpr OpFacts kOwn[] = {
    {"Celu", pointwise},  {"Erfc", pointwise},  {"Expm1", pointwise}, {"FloorDiv", step},
    {"Gradient"},         {"Log1p", pointwise}, {"LogCumSumExp"},     {"LogSigmoid", pointwise},
    {"Rsqrt", pointwise},
};

constexpr auto kRuntimeOperators = std::to_array<std::string_view>(
    {"Affine", "Crop", "DisentangledAttention_TRT", "DynamicSlice", "EfficientNMS_TRT",
     "GivenTensorFill", "GRUUnit", "ImageScaler", "LayerNormalization", "MeanVarianceNormalization",
     "MemcpyFromHost", "MemcpyToHost", "MultilevelCropAndResize_TRT", "ParametricSoftplus",
     "PyramidROIAlign_TRT", "Scale", "ScaledTanh", "SimplifiedLayerNormalization",
     "ThresholdedRelu"});

}  // namespace
}  // namespace rows

std::span<const OpFacts> operator_rows(std::string_view domain) {
  if (domain.empty()) return rows::kOnnx;
  if (domain == kOwnDomain) return rows::kOwn;
  if (domain == kMicrosoftDomain) return rows::kMicrosoft;
  if (domain == kMlDomain) return rows::kMl;
  return {};
}

bool is_runtime_operator(std::string_view op) {
  return std::ranges::count(rows::kRuntimeOperators, op) != 0;
}

const OpFacts& facts_of(std::string_view op, std::string_view domain) {
  static constexpr OpFacts kUnknown{};
  const std::span<const OpFacts> table = operator_rows(domain);
  const auto row = std::ranges::lower_bound(table, op, {}, &OpFacts::name);
  return row != table.end() && row->name == op ? *row : kUnknown;
}

}  // namespace ulpine
