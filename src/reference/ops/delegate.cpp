#include "reference/ops/delegate.h"

#include <algorithm>

#include "reference/ops/families.h"
#include "reference/ops/movement/selection.h"

namespace ulpine {

std::string kernel_name(std::string_view domain, std::string_view op) {
  return fmt::format("{}.{}", domain, op);
}

Values run_for_outputs(Call& call, std::string_view op, const Values& inputs,
                       const NodeAttributes& attributes, size_t outputs, int64_t opset) {
  const Node node{.name = call.node.label(),
                  .op = std::string(op),
                  .inputs = std::vector<std::string>(inputs.size(), "x"),
                  .outputs = std::vector<std::string>(outputs, "y"),
                  .attributes = attributes};
  Call part{call.context, node, opset, inputs};
  Values results = kernel_table().find(op)->run(part);
  call.path_uncertain |= part.path_uncertain;
  return results;
}

const Value& shaped_operand(const Call& call, size_t index, std::span<const int64_t> shape) {
  const Value& x = call[index];
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  if (std::ranges::equal(x.shape(), shape, fits)) return x;
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size < 0 ? "?" : std::to_string(size));
  refuse("its input \"{}\" has the shape {}, but needs [{}]", call.node.inputs[index],
         describe(x.shape()), fmt::join(sizes, ","));
}

Value counting(const Shape& shape, DType dtype) {
  return Value(convert(index_table(shape, [](int64_t i) { return i; }), dtype));
}

void lack(std::string_view form) { throw Unsupported(fmt::format("the reference lacks {}", form)); }

void lack_unless(const Call& call,
                 std::initializer_list<std::pair<std::string_view, int64_t>> usual) {
  for (const auto& [name, value] : usual) {
    if (call.int_attribute(name, value) != value) lack(fmt::format("this {}", name));
  }
}

}  // namespace ulpine
