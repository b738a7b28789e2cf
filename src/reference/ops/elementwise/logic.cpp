#include "reference/engine/integers.h"
#include "reference/ops/families.h"

namespace ulpine {
namespace {

Value shift(Call& call) {
  const DType dtype = call[0].dtype;
  const auto& direction = call.required<std::string>("direction");
  if (direction != "LEFT" && direction != "RIGHT") {
    refuse("direction is \"{}\", not LEFT or RIGHT", direction);
  }
  const bool left = direction == "LEFT";
  return jumpy_integerwise(dtype, call[0], call[1], [&](Wide x, Wide by) -> IntegerResult {
    // Processors differ in what they do with a count past the width, which opset 28 first settles.
    if (by < 0 || by >= info(dtype).bits)
      return call.opset < 28 ? IntegerResult(0, kUnspecified)
                             : IntegerResult(!left && x < 0 ? -1 : 0);
    if (!left) return x >> by;
    return widen(wrap_integer(static_cast<int64_t>(static_cast<uint64_t>(x) << by), dtype), dtype);
  });
}

Value complement(Call& call) {
  const DType dtype = call[0].dtype;
  const Wide ones = info(dtype).is_signed ? Wide{-1} : Wide{highest_integer(dtype)};
  return integerwise(dtype, call[0], [ones](Wide x) { return x ^ ones; });
}

}  // namespace

void add_logic_kernels(KernelTable& table) {
  const auto bitwise = [&](const std::string& op, auto function) {
    const auto kernel = [function](Call& call) {
      return jumpy_integerwise(call[0].dtype, call[0], call[1], function);
    };
    table.add(op, kernel);
    table.add("Bitwise" + op, kernel);
  };
  bitwise("And", std::bit_and<>());
  bitwise("Or", std::bit_or<>());
  bitwise("Xor", std::bit_xor<>());
  table.add("Not", complement);
  table.add("BitwiseNot", complement);
  table.add("BitShift", shift);
}

}  // namespace ulpine
