#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "reference/engine/call.h"

// For kernels that are written in terms of ONNX's own.
namespace ulpine {

using NodeAttributes = decltype(Node::attributes);

// An operator's key in the kernel table.
std::string kernel_name(std::string_view domain, std::string_view op);

// Runs the kernel of ONNX's `op`, as a part of the call's node. An operand may be `none`.
Values run_for_outputs(Call& call, std::string_view op, const Values& inputs,
                       const NodeAttributes& attributes, size_t outputs, int64_t opset = 23);
inline Value run_as(Call& call, std::string_view op, const Values& inputs,
                    const NodeAttributes& attributes = {}) {
  return run_for_outputs(call, op, inputs, attributes, 1).front();
}

// `none` if the node leaves it out.
inline Value optional_operand(const Call& call, size_t index) {
  return call.has(index) ? call[index] : Value();
}
// Refuses an operand of any other shape. A negative size stands for any.
const Value& shaped_operand(const Call& call, size_t index, std::span<const int64_t> shape);
inline const Value& shaped_operand(const Call& call, size_t index,
                                   std::initializer_list<int64_t> shape) {
  return shaped_operand(call, index, std::span(shape));
}

inline Value integer_scalar(int64_t value) {
  return Value(Tensor::from_integers(DType::i64, {}, {&value, 1}));
}
// 0, 1, ... in row-major order.
Value counting(const Shape& shape, DType dtype = DType::i64);

// For a valid form that the reference does not have. Outside the default domain, the node is then
// trusted.
[[noreturn]] void lack(std::string_view form);
// The same, unless each of these attributes is absent or has the given value.
void lack_unless(const Call& call,
                 std::initializer_list<std::pair<std::string_view, int64_t>> usual);

}  // namespace ulpine
