#include "frontends/onnx/schemas/attention_schema.h"

#include <fmt/format.h>
#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ulpine {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

constexpr int kFirstOpset = 23;
constexpr int kWithPadding = 24;  // nonpad_kv_seqlen, and masks that are shorter than the keys
constexpr int kWithWindows = 25;

enum AttentionInput : int { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kKeyCounts };

struct Heads {
  onnx::Dim batch, count, length, width;
};

Heads heads_of(const onnx::InferenceContext& context, AttentionInput input,
               const std::string& count) {
  if (!onnx::hasInputShape(context, input)) return {};
  const auto& dims = onnx::getInputShape(context, input).dim();
  if (dims.size() == 4) return {dims[0], dims[1], dims[2], dims[3]};
  if (dims.size() != 3) fail_shape_inference("Q, K and V must have 3 or 4 axes");
  const AttributeProto* heads = context.getAttribute(count);
  if (heads == nullptr || heads->i() < 1 || heads->i() > INT32_MAX) {
    fail_shape_inference("operands with 3 axes need a positive ", count);
  }
  Heads result{.batch = dims[0], .length = dims[1], .width = dims[2] / heads->i()};
  result.count.set_dim_value(heads->i());
  return result;
}

void infer_attention(onnx::InferenceContext& context) {
  const Heads q = heads_of(context, kQueries, "q_num_heads");
  const Heads k = heads_of(context, kKeys, "kv_num_heads");
  const Heads v = heads_of(context, kValues, "kv_num_heads");
  onnx::Dim keys = k.length;
  if (context.hasInput(kPastKeys)) {
    onnx::Dim past;
    onnx::unifyInputDim(context, kPastKeys, 2, past);
    keys = past.has_dim_value() ? keys + past.dim_value() : onnx::Dim();
  }
  const auto give = [&](size_t output, AttentionInput like,
                        std::initializer_list<onnx::Dim> shape) {
    if (output >= context.getNumOutputs()) return;
    onnx::propagateElemTypeFromInputToOutput(context, like, output);
    if (shape.size() != 0) onnx::updateOutputShape(context, output, shape);
  };
  if (!onnx::hasInputShape(context, kQueries)) {
    give(0, kQueries, {});
  } else if (onnx::getInputShape(context, kQueries).dim_size() == 3) {
    give(0, kQueries, {q.batch, q.length, q.count * v.width});
  } else {
    give(0, kQueries, {q.batch, q.count, q.length, v.width});
  }
  give(1, kKeys, {k.batch, k.count, keys, k.width});
  give(2, kValues, {v.batch, v.count, keys, v.width});
  give(3, kQueries, {q.batch, q.count, q.length, keys});
}

// The function body, for the dialects: the reference has a kernel. It needs no operand's rank.
class AttentionBody {
 public:
  AttentionBody(const onnx::FunctionBodyBuildContext& node, int opset,
                onnx::FunctionProto& function)
      : node_(node), builder_(function) {
    for (const int64_t number : {0, 1}) builder_.Const(fmt::format("int{}", number), number);
    builder_.Const1D("rest", int64_t{-1}).Const("zero32", 0.0F).Const("hidden32", -HUGE_VALF);
    add("zero = CastLike (zero32, Q) hidden = CastLike (hidden32, Q)");
    split_heads("Q", "q_num_heads");
    split_heads("K", "kv_num_heads");
    split_heads("V", "kv_num_heads");
    if (node_.hasInput(kPastKeys) && node_.hasInput(kPastValues)) {
      add("present_key = Concat <axis = 2> (past_key, K_heads)");
      add("present_value = Concat <axis = 2> (past_value, V_heads)");
    } else {
      add("present_key = Identity (K_heads) present_value = Identity (V_heads)");
    }
    add(R"(q_shape = Shape <end = 3> (Q_heads)
           groups = Shape <end = 2> (present_key)
           query_count = Shape <start = 2, end = 3> (Q_heads)
           key_count = Shape <start = 2, end = 3> (present_key)
           width = Shape <start = 3> (Q_heads))");
    score();
    mask(opset);
    weigh();
  }

 private:
  template <typename... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    builder_.Add(fmt::format(text, std::forward<Args>(args)...).c_str());
  }

  int64_t integer(const std::string& name, int64_t otherwise) const {
    const AttributeProto* found = node_.getAttribute(name);
    return found != nullptr ? found->i() : otherwise;
  }

  // An operand with 3 axes has all its heads inside its last axis, and one with 4 has them outside.
  void split_heads(std::string_view x, const std::string& count) {
    if (node_.getAttribute(count) == nullptr) return add("{0}_heads = Identity ({0})", x);
    builder_.Const1D(fmt::format("{}_count", x), integer(count, 0));
    add(R"({0}_batch = Shape <end = 1> ({0})
           {0}_length = Shape <start = -2, end = -1> ({0})
           {0}_last = Shape <start = -1> ({0})
           {0}_shape4 = Concat <axis = 0> ({0}_batch, rest, {0}_length, {0}_last)
           {0}_4d = Reshape ({0}, {0}_shape4)
           {0}_outer = Shape <start = 1, end = 2> ({0}_4d)
           {0}_inner = Div ({0}_count, {0}_outer)
           {0}_shape5 = Concat <axis = 0> ({0}_batch, {0}_outer, {0}_length, {0}_inner, rest)
           {0}_5d = Reshape ({0}, {0}_shape5)
           {0}_swapped = Transpose <perm = [0, 1, 3, 2, 4]> ({0}_5d)
           {0}_shape = Concat <axis = 0> ({0}_batch, {0}_count, {0}_length, rest)
           {0}_heads = Reshape ({0}_swapped, {0}_shape))",
        x);
  }

  void score() {
    const AttributeProto* scale = node_.getAttribute("scale");
    if (scale != nullptr) {
      builder_.Const("scale", std::abs(scale->f()));
    } else {
      add("width32 = Cast <to = 1> (width) norm = Sqrt (width32) scale = Reciprocal (norm)");
    }
    add(R"(root32 = Sqrt (scale)
           root = CastLike (root32, Q)
           q_root = {} (root)
           q_scaled = Mul (Q_heads, q_root)
           k_scaled = Mul (present_key, root)
           q_by_group = Concat <axis = 0> (groups, rest, width)
           q_grouped = Reshape (q_scaled, q_by_group)
           k_turned = Transpose <perm = [0, 1, 3, 2]> (k_scaled)
           products = MatMul (q_grouped, k_turned)
           by_head = Concat <axis = 0> (q_shape, rest)
           stage0 = Reshape (products, by_head))",
        scale != nullptr && scale->f() < 0 ? "Neg" : "Identity");
    const AttributeProto* softcap = node_.getAttribute("softcap");
    if (softcap == nullptr || softcap->f() == 0) return add("stage1 = Identity (stage0)");
    builder_.Const("cap32", softcap->f());
    add(R"(cap = CastLike (cap32, Q)
           ratio = Div (stage0, cap)
           bounded = Tanh (ratio)
           stage1 = Mul (bounded, cap))");
  }

  // Hides each key where `left` is above `right`.
  void hide(std::string_view left, std::string_view right) {
    add("hides{0} = Greater ({1}, {2}) bias{3} = Where (hides{0}, hidden, bias{0})", biases_, left,
        right, biases_ + 1);
    ++biases_;
  }

  void mask(int opset) {
    const onnx::TypeProto* type = node_.hasInput(kMask) ? node_.getInputType(kMask) : nullptr;
    if (type == nullptr) {
      add("given = Identity (zero)");
    } else if (type->tensor_type().elem_type() == onnx::TensorProto::BOOL) {
      add("given = Where (attn_mask, zero, hidden)");
    } else {
      add("given = CastLike (attn_mask, Q)");
    }
    const bool scalar = type == nullptr || (type->tensor_type().has_shape() &&
                                            type->tensor_type().shape().dim_size() == 0);
    if (scalar || opset < kWithPadding) {
      add("bias0 = Expand (given, key_count)");
    } else {
      builder_.Const1D("none", int64_t{0});
      add(R"(covered = Shape <start = -1> (given)
             lacking = Sub (key_count, covered)
             pads = Concat <axis = 0> (none, lacking)
             bias0 = Pad (given, pads, hidden, rest))");
    }
    hide_by_position();
    add("stage2 = Add (stage1, bias{})", biases_);
  }

  void hide_by_position() {
    const int64_t before = integer("left_window_size", -1);
    const int64_t after = integer("is_causal", 0) != 0 ? 0 : integer("right_window_size", -1);
    if (before < 0 && after < 0 && !node_.hasInput(kKeyCounts)) return;
    add(R"(keys = Gather (key_count, int0)
           queries = Gather (query_count, int0)
           key = Range (int0, keys, int1)
           query_row = Range (int0, queries, int1)
           query = Unsqueeze (query_row, rest))");
    if (node_.hasInput(kKeyCounts)) {
      builder_.Const("trailing", std::vector<int64_t>{1, 2, 3});
      add(R"(counts = Unsqueeze (nonpad_kv_seqlen, trailing)
             last_key = Sub (counts, int1)
             first_query = Sub (counts, queries))");
      hide("key", "last_key");
    } else if (node_.hasInput(kPastKeys)) {
      add("first_query = Shape <start = 2, end = 3> (past_key)");
    } else {
      add("first_query = Identity (int0)");
    }
    add("position = Add (query, first_query) ahead = Sub (key, position)");
    builder_.Const("earliest", -std::max<int64_t>(before, 0)).Const("latest", after);
    if (before >= 0) hide("earliest", "ahead");
    if (after >= 0) hide("ahead", "latest");
  }

  void weigh() {
    const int64_t precision = integer("softmax_precision", 0);
    if (precision != 0) add("precise = Cast <to = {}> (stage2)", precision);
    add(R"(shares = Softmax ({})
           weights = CastLike (shares, Q)
           top = ReduceMax (bias{}, rest)
           blind = Equal (top, hidden)
           stage3 = Where (blind, zero, weights)
           qk_matmul_output = Identity (stage{})
           w_by_group = Concat <axis = 0> (groups, rest, key_count)
           w_grouped = Reshape (stage3, w_by_group)
           values = CastLike (present_value, Q)
           mixed = MatMul (w_grouped, values))",
        precision != 0 ? "precise" : "stage2", biases_,
        std::clamp<int64_t>(integer("qk_matmul_output_mode", 0), 0, 3));
    if (node_.getAttribute("q_num_heads") == nullptr) return add("Y = Reshape (mixed, by_head)");
    add(R"(y_shape5 = Concat <axis = 0> (Q_batch, Q_outer, Q_inner, Q_length, rest)
           y_5d = Reshape (mixed, y_shape5)
           y_swapped = Transpose <perm = [0, 1, 3, 2, 4]> (y_5d)
           y_leading = Shape <end = -1> (Q)
           y_shape = Concat <axis = 0> (y_leading, rest)
           Y = Reshape (y_swapped, y_shape))");
  }

  const onnx::FunctionBodyBuildContext& node_;
  onnx::FunctionBuilder builder_;
  int biases_ = 0;  // numbers the latest
};

OpSchema attention_schema(int opset) {
  const std::vector<std::string> floats = {"tensor(bfloat16)", "tensor(float16)", "tensor(float)",
                                           "tensor(double)"};
  std::vector<std::string> masks = OpSchema::all_numeric_types_ir4();
  masks.emplace_back("tensor(bool)");
  OpSchema schema;
  schema.SetName("Attention")
      .SinceVersion(opset)
      .Input(kQueries, "Q", "", "T1")
      .Input(kKeys, "K", "", "T1")
      .Input(kValues, "V", "", "T2")
      .Input(kMask, "attn_mask", "", "U", OpSchema::Optional)
      .Input(kPastKeys, "past_key", "", "T1", OpSchema::Optional)
      .Input(kPastValues, "past_value", "", "T2", OpSchema::Optional)
      .Output(0, "Y", "", "T1")
      .Output(1, "present_key", "", "T1", OpSchema::Optional)
      .Output(2, "present_value", "", "T2", OpSchema::Optional)
      .Output(3, "qk_matmul_output", "", "T1", OpSchema::Optional)
      .TypeConstraint("T1", floats, "")
      .TypeConstraint("T2", floats, "")
      .TypeConstraint("U", masks, "")
      .TypeAndShapeInferenceFunction(infer_attention)
      .SetContextDependentFunctionBodyBuilder([](const onnx::FunctionBodyBuildContext& node,
                                                 const OpSchema& own,
                                                 onnx::FunctionProto& function) {
        const AttentionBody body(node, own.SinceVersion(), function);
        own.BuildFunction(function);
        return true;
      });
  const auto allow = [&](std::initializer_list<const char*> names, auto type) {
    for (const char* name : names) schema.Attr(name, "", type, false);
  };
  allow({"is_causal", "q_num_heads", "kv_num_heads", "qk_matmul_output_mode", "softmax_precision"},
        AttributeProto::INT);
  allow({"scale", "softcap"}, AttributeProto::FLOAT);
  if (opset >= kWithPadding) {
    schema.Input(kKeyCounts, "nonpad_kv_seqlen", "", "tensor(int64)", OpSchema::Optional);
  }
  if (opset >= kWithWindows) allow({"left_window_size", "right_window_size"}, AttributeProto::INT);
  schema.Finalize();
  return schema;
}

}  // namespace

const OpSchema* find_attention_schema(int64_t opset) {
  if (opset < kFirstOpset) return nullptr;
  static const auto& schemas =
      *new std::array{attention_schema(kFirstOpset), attention_schema(kWithPadding),
                      attention_schema(kWithWindows)};
  return &schemas[std::min<int64_t>(opset, kWithWindows) - kFirstOpset];
}

}  // namespace ulpine
