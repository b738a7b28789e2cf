#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "ir/graph.h"

// What the tools know about each operator, other than how to compute it.
namespace ulpine {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kOwnDomain = "ai.ulpine";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

enum class OpKind : uint8_t {
  other,
  move,       // gives elements of its operands, at most with another sign or type
  pointwise,  // each result depends on one element of each operand
  step,       // pointwise, with jumps
  comparison,
  quantization,     // to integers on a grid, or back
  product,          // sums of products of its first two operands
  integer_product,  // the same of quantised operands
  pool,
  reduction,  // over the axes that it is given
  softmax,    // before opset 13, along all axes from the given one on
  normalization,
  recurrent,
  measure,  // reads only the shape of its operand
  random,
  control,  // runs subgraphs
};

enum OpTrait : uint32_t {
  kAllData = 1 << 0,          // it has several operands, and each may hold any data
  kKeepsSign = 1 << 1,        // positive operands give a positive result
  kKeepsZero = 1 << 2,        // a first operand of zeros gives zeros
  kShapeArithmetic = 1 << 3,  // exporters compute shapes with it
  kShapedByFloats = 1 << 4,   // a float operand may decide the result's shape
  kConvolves = 1 << 5,
  kScatters = 1 << 6,     // its indices must differ, or the result is open
  kScaled = 1 << 7,       // it has scales and zero points
  kContainers = 1 << 8,   // it takes or gives sequences or optional values
  kStashes = 1 << 9,      // the attribute stash_type is the type of its sums
  kRedefined = 1 << 10,   // after opset 13, a node that stays valid may change its meaning
  kKeepsOrder = 1 << 11,  // it gives its first operand's elements, in their order
  kCasts = 1 << 12,
  kIndexTuples = 1 << 13,  // the last axis of its second operand holds indices into its first
  kSlides = 1 << 14,       // a window that must fit into the padded axes of its first operand
  kClamps = 1 << 15,       // it gives its first operand, brought into a range
  kAttends = 1 << 16,      // it holds a softmax between two products
};

// Places among a node's inputs.
class OperandSet {
 public:
  constexpr OperandSet() = default;
  constexpr OperandSet(std::initializer_list<int> operands) {
    for (const int operand : operands) bits_ |= 1U << operand;
  }
  static constexpr OperandSet all() {
    OperandSet set;
    set.bits_ = ~0U;
    return set;
  }
  constexpr bool contains(size_t operand) const {
    return (bits_ >> std::min(operand, kLast) & 1U) != 0;
  }

 private:
  static constexpr size_t kLast = 31;  // stands for all later ones too
  uint32_t bits_ = 0;
};

inline constexpr size_t kNoOperand = SIZE_MAX;

// An axis of an operand. The attribute, if the node has it, replaces `usual`.
struct OperandAxis {
  size_t operand = kNoOperand;
  int64_t usual = 0;
  std::string_view attribute;
  size_t named_by = kNoOperand;  // the operand that holds the axis, in place of both

  int64_t in(const Node& node) const {
    const int64_t* given = node.find<int64_t>(attribute);
    return given != nullptr ? *given : usual;
  }
};

// The values that are valid or, where very many are, those that make a useful test.
struct OperandRange {
  size_t operand = kNoOperand;
  double low = 0;
  double high = 0;
};

// The operand picks from, or with `is_length` counts, the entries along an axis of another.
struct IndexOperand {
  size_t operand = kNoOperand;
  OperandAxis into;
  bool is_length = false;
};

struct OperandFacts {
  OperandSet shapes;    // shapes, axes and counts that decide the result's shape
  OperandSet settings;  // axes, offsets and conditions that steer it otherwise
  OperandSet copied;    // their elements reach the result as they are
  OperandSet divisors;
  OperandSet masks;        // of attention
  OperandSet weights;      // of a product that runtimes compute in integers
  OperandSet per_channel;  // one number for each channel
  OperandSet coordinates;  // floats that keep their type, whatever that of the data
  // Of rank 1, of rank 0, or of either if in both. Those that ONNX Runtime takes at any rank, such
  // as the scales of Resize, are in neither.
  OperandSet lists;
  OperandSet scalars;
  OperandRange ranges[3];
  IndexOperand indices[2];
  OperandAxis along;   // the one axis whose entries it combines
  int axes_since = 0;  // the opset in which the attribute "axes" became its second operand
};

struct OpFacts {
  std::string_view name;
  OpKind kind = OpKind::other;
  unsigned traits = 0;
  OperandFacts operands;

  bool has(OpTrait trait) const { return (traits & trait) != 0; }
};

// Sorted by name.
std::span<const OpFacts> operator_rows(std::string_view domain);

// Whether ONNX Runtime has it in the default domain at any opset. Its tools write such nodes.
bool is_runtime_operator(std::string_view op);

// An operator that has no row gets one without a name or any facts.
const OpFacts& facts_of(std::string_view op, std::string_view domain = {});
inline const OpFacts& facts_of(const Node& node) { return facts_of(node.op, node.domain); }

inline bool is_kind(const Node& node, OpKind kind) { return facts_of(node).kind == kind; }

inline bool is_product(const Node& node) {
  return is_kind(node, OpKind::product) || is_kind(node, OpKind::integer_product);
}

// Whether its result has the rounding of the operator before it. Other domains have no kernels that
// would carry that rounding along.
inline bool only_moves(const Node& node) {
  const OpKind kind = facts_of(node).kind;
  return node.domain.empty() && (kind == OpKind::move || kind == OpKind::control);
}

// Whether it is that operator, or one of those, of ONNX's default domain.
inline bool is_op(const Node& node, std::string_view op) {
  return node.op == op && node.domain.empty();
}
inline bool is_any_op(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::ranges::find(ops, node.op) != ops.end();
}

}  // namespace ulpine
