#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "frontends/onnx/schemas/definitions.h"
#include "frontends/onnx/schemas/node_inference.h"

// Schemas that the ONNX library which we link lacks, or has too strictly, each as one row.
namespace ulpine {

// What is known of a node's operands, for the rule that gives the types of its outputs.
struct KnownOperands {
  const Node& node;
  std::span<const Known> inputs;

  bool has(size_t index) const { return index < inputs.size() && !node.inputs[index].empty(); }
  // Without a dtype if the operand is left out.
  Type type(size_t index) const { return has(index) ? inputs[index].type : Type(); }
  DType dtype(size_t index) const { return type(index).dtype; }
  // These are negative, or dynamic, where they are unknown. `axis` may count from the end.
  int64_t rank(size_t index) const;
  Dim dim(size_t index, int64_t axis) const;
  int64_t integer(std::string_view attribute, int64_t otherwise) const;
  // Refuses a size that is known to be another, and names the one that would fit.
  void require(size_t index, int64_t axis, const Dim& wanted) const;

  // The outputs of ONNX's `op`, for these operands of the node and with its attributes.
  std::vector<Type> as_for(std::string_view op, std::initializer_list<size_t> operands) const;
};

struct Signature {
  std::string_view op;
  // Words of the form NAME:TYPE. "?" after one makes it optional, and "+" repeats the last.
  // TYPE begins with F for floats, Q for 8-bit integers, I for int32 and int64, W for all integers,
  // B for bool or A for anything, and operands with one TYPE have one dtype. "*" is free.
  std::string_view inputs;
  size_t outputs;  // at most
  // NAME:KIND, with i, f or s for one value and I or F for a list, t for a type. "!" requires it.
  std::string_view attributes;
  std::vector<Type> (*infer)(const KnownOperands&);
  int64_t since = 1;
  int64_t until = INT64_MAX;
  std::string_view body;  // a function in ONNX's text syntax, for those without a kernel
};

std::span<const Signature> default_domain_signatures();
std::span<const Signature> microsoft_signatures();

// Null if there is none in that opset of the node's domain. Also for a node of ONNX Runtime's
// domain with an attribute, operand or output that a later release added: that one is trusted.
const Signature* find_signature(const Node& node, int64_t opset);

// These throw InputError.
void verify_signature(const Signature& signature, const Node& node);
std::vector<Known> infer_by_signature(const Signature& signature, const Node& node,
                                      std::span<const Known> inputs);

OperatorDefinition definition_of(const Signature& signature);

// Sizes in shape rules, where either may be unknown.
Dim dim_sum(const Dim& a, const Dim& b);
Dim dim_times(const Dim& a, int64_t factor);
Dim dim_over(const Dim& a, int64_t divisor);
// Keeps an unknown rank.
Type with_dim(Type type, int64_t axis, const Dim& dim);
Type with_dtype(Type type, DType dtype);
// The rule of an operator whose one output is like its first operand.
std::vector<Type> like_first(const KnownOperands& x);

}  // namespace ulpine
