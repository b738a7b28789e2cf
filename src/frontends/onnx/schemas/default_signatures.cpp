// ONNX's default domain: what opsets 28 and 29 added or changed, and what runtimes take beyond it.

#include "base/error.h"
#include "frontends/onnx/proto/proto.h"
#include "frontends/onnx/schemas/signatures.h"
#include "ir/code_packing.h"

namespace ulpine {
namespace default_rules {
namespace {

using Types = std::vector<Type>;
using Dims = std::vector<Dim>;
using X = const KnownOperands&;

Types as_in_library(X x) { return infer_for_any_types(x.node, x.inputs); }

DType named_dtype(X x, std::string_view attribute, DType otherwise) {
  const int64_t code = std::clamp<int64_t>(x.integer(attribute, 0), -1, INT32_MAX);
  return code == 0 ? otherwise : import_dtype(static_cast<int32_t>(code));
}

// That of a normalisation's mean, or of its inverse deviation.
Type statistic(X x) {
  Type type = with_dtype(x.type(0), named_dtype(x, "stash_type", DType::f32));
  const int64_t axis = x.integer("axis", -1);
  for (int64_t i = axis < 0 ? axis + x.rank(0) : axis; type.shape && i < x.rank(0); ++i)
    type = with_dim(type, i, {1});
  return type;
}

// Published speech models leave out the signal's last axis.
Types short_time_spectrum(X x) {
  std::vector<Known> inputs(x.inputs.begin(), x.inputs.end());
  if (x.rank(0) == 2) inputs[0].type.shape->push_back({1});
  Node node = x.node;
  node.attributes.try_emplace("onesided", int64_t{1});
  return infer_for_any_types(node, inputs);
}

Types gemm_of_any_rank(X x) {
  const bool turned = x.integer("transB", 0) != 0;
  Type a = x.type(0);
  if (x.integer("transA", 0) != 0 && x.rank(0) > 1) a = with_dim(a, -2, x.dim(0, -1));
  x.require(0, x.integer("transA", 0) != 0 && x.rank(0) > 1 ? -2 : -1, x.dim(1, turned ? 1 : 0));
  return {with_dim(a, -1, x.dim(1, turned ? 0 : 1))};
}

Types grouped_product(X x) {
  const bool turned = x.integer("transB", 0) != 0;
  x.require(0, 1, x.dim(1, turned ? 2 : 1));
  x.require(2, 0, x.dim(0, 0));
  return {{x.dtype(0), Dims{x.dim(0, 0), x.dim(2, 1), x.dim(1, turned ? 1 : 2)}}};
}

Types causal_convolution(X x) {
  const int64_t taps = x.dim(1, 2).size;
  const Dim history = dim_times({taps < 1 ? -1 : taps - 1}, x.integer("dilation", 1));
  x.require(3, 2, history);
  return {x.type(0), {x.dtype(0), Dims{x.dim(0, 0), x.dim(0, 1), history}}};
}

Types linear_attention(X x) {
  const int64_t queries = x.integer("q_num_heads", 0);
  const int64_t own = x.integer("v_num_heads", 0);
  const int64_t heads = own > 0 ? own : x.integer("kv_num_heads", 0);
  const Dim key = dim_over(x.dim(0, 2), queries);
  const Dim value = dim_over(x.dim(2, 2), heads);
  const DType state = x.dtype(x.has(3) ? 3 : 0);
  return {with_dim(x.type(0), -1, dim_times(value, own > 0 ? own : queries)),
          {state, Dims{x.dim(0, 0), {heads}, key, value}},
          {state, Dims{x.dim(0, 0), x.dim(0, 1), {heads}, key, value}}};
}

Dim known_count(X x, size_t operand) {
  const Tensor& value = x.inputs[operand].value;
  return value && value.size() == 1 ? Dim{value.integer_at(0)} : Dim();
}

Types packed_words(X x) {
  const DType word = named_dtype(x, "output_type", DType::u8);
  const int64_t axis = x.integer("axis", -1);
  const int64_t codes = x.dim(0, axis).size;
  const CodePacking packing(x.node, word);
  return {with_dim(with_dtype(x.type(0), word), axis, {codes < 0 ? -1 : packing.words(codes)})};
}

Types unpacked_codes(X x) {
  return {with_dim(with_dtype(x.type(0), DType::u8), x.integer("axis", -1), known_count(x, 1))};
}

Types dequantized_payload(X x) {
  Dims dims;
  for (const int64_t size : *x.node.find<std::vector<int64_t>>("shape")) dims.push_back({size});
  return {{named_dtype(x, "output_dtype", DType::f32), dims}};
}

Types window(X x) {
  return {{named_dtype(x, "output_datatype", DType::f32), Dims{known_count(x, 0)}}};
}

constexpr std::string_view kSwiGlu = R"(
  <opset_import: ["": 24]> SwiGLU <alpha: float = 1.0> (A, B) => (Y) {
    gate = Swish <alpha: float = @alpha> (A)
    Y = Mul (gate, B)
  })";

constexpr std::string_view kGeGlu = R"(
  <opset_import: ["": 24]> GeGLU <approximate: string = "none"> (A, B) => (Y) {
    gate = Gelu <approximate: string = @approximate> (A)
    Y = Mul (gate, B)
  })";

constexpr std::string_view kHammingWindow = R"(
  <opset_import: ["": 24]>
  HammingWindow <alpha: float = 0.54, beta: float = 0.46, periodic: int = 1,
                 output_datatype: int = 1> (size) => (output) {
    a = Constant <value_float: float = @alpha> ()
    b = Constant <value_float: float = @beta> ()
    wraps = Constant <value_int: int = @periodic> ()
    zero = Constant <value_float = 0.0> ()
    one = Constant <value_float = 1.0> ()
    turn = Constant <value_float = 6.2831853> ()
    length = Cast <to = 1> (size)
    more = Cast <to = 1> (wraps)
    last = Sub (length, one)
    period = Add (last, more)
    step = Div (turn, period)
    n = Range (zero, length, one)
    angle = Mul (n, step)
    wave = Cos (angle)
    dip = Mul (b, wave)
    w = Sub (a, dip)
    output = Cast <to: int = @output_datatype> (w)
  })";

constexpr int64_t kOpen = INT64_MAX;

// clang-format off
constexpr Signature kRows[] = {
    // ONNX Runtime's own, and what it takes although ONNX's schemas do not.
    {"LayerNormalization", "X:F Scale:F2 B:F2?", 3, "axis:i epsilon:f stash_type:i",
     [](X x) { return Types{with_dtype(x.type(0), x.dtype(1)), statistic(x), statistic(x)}; },
     1, 16},
    {"MeanVarianceNormalization", "X:F", 1, "axes:I", like_first, 9, 28},
    {"STFT", "signal:F frame_step:I window:F? frame_length:I?", 1, "onesided:i",
     short_time_spectrum, 17},
    {"SimplifiedLayerNormalization", "X:F scale:F2", 2, "axis:i epsilon:f stash_type:i",
     [](X x) { return Types{with_dtype(x.type(0), x.dtype(1)), statistic(x)}; }},

    {"BitShift", "X:W Y:W", 1, "direction:s!", as_in_library, 28},
    {"Celu", "X:F", 1, "alpha:f", like_first, 28},
    {"Compress", "input:A condition:B", 1, "axis:i", as_in_library, 28},
    {"Einsum", "Inputs:A+", 1, "equation:s!", as_in_library, 28},
    {"OneHot", "indices:* depth:* values:*", 1, "axis:i", as_in_library, 28},
    {"Optional", "input:*?", 1, "type:t", as_in_library, 28},
    {"OptionalGetElement", "input:*", 1, "", as_in_library, 28},
    {"OptionalHasElement", "input:*?", 1, "", as_in_library, 28},
    {"ReverseSequence", "input:A sequence_lens:I", 1, "batch_axis:i time_axis:i", as_in_library, 28},
    {"SpaceToDepth", "input:A", 1, "blocksize:i! mode:s", as_in_library, 28},
    {"SwiGLU", "A:F B:F", 1, "alpha:f", like_first, 28, kOpen, kSwiGlu},
    {"Unique", "X:A", 4, "axis:i sorted:i", as_in_library, 28},

    {"CausalConvWithState", "input:F weight:F bias:F? past_state:F?", 2, "activation:s dilation:i",
     causal_convolution, 29},
    {"DequantizePacked", "x:Q", 1, "format:s! output_dtype:i shape:I!", dequantized_payload, 29},
    {"Expm1", "input:F", 1, "", like_first, 29},
    {"GatherND", "data:A indices:I", 1, "batch_dims:i", as_in_library, 29},
    {"GeGLU", "A:F B:F", 1, "approximate:s", like_first, 29, kOpen, kGeGlu},
    {"Gemm", "A:A B:A C:A?", 1, "alpha:f beta:f transA:i transB:i", gemm_of_any_rank, 29},
    {"GroupedMatMul", "input:F weights:F group_indices:I bias:F?", 1, "transB:i", grouped_product,
     29},
    {"HammingWindow", "size:I", 1, "alpha:f beta:f output_datatype:i periodic:i", window, 29, kOpen,
     kHammingWindow},
    {"LinearAttention", "query:F key:F value:F past_state:F2? decay:F? beta:F?", 3,
     "chunk_size:i kv_num_heads:i! q_num_heads:i! scale:f update_rule:s v_num_heads:i",
     linear_attention, 29},
    {"Log1p", "input:F", 1, "", like_first, 29},
    {"LogCumSumExp", "X:F", 1, "axis:i", like_first, 29},
    {"MeanVarianceNormalization", "X:F", 1, "axes:I epsilon:f", like_first, 29},
    {"Pack", "X:Q", 1, "axis:i bits:i group_size:i output_type:i radix:i", packed_words, 29},
    {"ScatterND", "data:A indices:I updates:A", 1, "reduction:s", like_first, 29},
    {"Unpack", "X:W count:I", 1, "axis:i bits:i group_size:i radix:i", unpacked_codes, 29},
};
// clang-format on

}  // namespace
}  // namespace default_rules

std::span<const Signature> default_domain_signatures() { return default_rules::kRows; }

}  // namespace ulpine
