#pragma once

#include <string_view>

#include "tools/generate/builder.h"

namespace ulpine::generation {

// A node that a rule is building. Its first operand is the subject `x`, and each call that makes an
// operand appends it.
class Step : public Dice {
 public:
  Step(Dice dice, Builder& owner, const Operator& definition, Sketch& subject);

  Builder& builder;
  const Operator& op;
  Sketch& x;
  const int64_t opset;
  Node node;
  Sketch* result = nullptr;  // the first output

  int64_t axis() { return below(x.rank()); }
  // The same place among `count`, at times counted from the end.
  int64_t spelled(int64_t place, int64_t count) { return chance(0.35) ? place - count : place; }
  Shape spelled(Shape axes, int64_t rank);
  // At least one axis of x, in any order.
  Shape some_axes();
  // A shape that broadcasts to this one.
  Shape narrowed(Shape shape);

  // A value of the graph if one fits, or else a new input or weight.
  Sketch& operand(DType dtype, Shape shape, Bounds bounds = kUnbounded);
  // The same, in any shape that broadcasts with this one.
  Sketch& partner(DType dtype, const Shape& shape, Bounds bounds = kUnbounded);
  // New, and nearly always a weight.
  Sketch& parameter(DType dtype, Shape shape, Bounds bounds);
  void literal(Tensor value);
  void integers(const Shape& values, DType dtype = DType::i64);
  void scalar(DType dtype, double value);
  void omit() { node.inputs.emplace_back(); }
  void swap_operands() { std::swap(node.inputs[0], node.inputs[1]); }

  void set(const char* name, int64_t value);
  void set(const char* name, const Shape& values);
  void set(const char* name, std::string_view text);
  void set_real(const char* name, double value);
  // Sets the attribute to 1 with that probability, and says if it did.
  bool flag(const char* name, double probability);

  // Appends an output. False if it could be too large, or overflow.
  bool gives(DType dtype, Shape shape, Bounds bounds);
  bool gives(Shape shape, Bounds bounds) { return gives(x.dtype, std::move(shape), bounds); }
  bool moves_to(Shape shape) { return gives(std::move(shape), x.bounds); }

 private:
  Sketch& append(Sketch& value);
  Sketch& source(DType dtype, Shape shape, Bounds bounds, double weight_share);
};

}  // namespace ulpine::generation
