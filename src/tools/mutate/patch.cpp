#include "tools/mutate/patch.h"

#include "ir/operator_table.h"

namespace ulpine::mutate {

Name Patch::fresh() { return stem_ + std::to_string(names_++); }

Name Patch::add(std::string op, std::vector<Name> inputs, Attributes attributes) {
  nodes.push_back({.op = std::move(op),
                   .inputs = std::move(inputs),
                   .outputs = {fresh()},
                   .attributes = std::move(attributes)});
  return nodes.back().outputs[0];
}

Name Patch::constant(Tensor value) {
  constants.push_back({fresh(), std::move(value)});
  return constants.back().name;
}

Name Patch::scalar(DType dtype, double value) {
  return constant(Tensor::from_doubles(dtype, {}, std::span(&value, 1)));
}

Name Patch::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::from_integers(DType::i64, {std::ssize(values)}, values));
}

Name Patch::cast(const Name& x, DType from, DType to) {
  return from == to ? x : add("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

Name Patch::reshape(const Name& x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)});
}

Name Patch::transpose(const Name& x, const std::vector<int64_t>& perm) {
  return add("Transpose", {x}, {{"perm", perm}});
}

Name Patch::slice(const Name& x, int64_t axis, int64_t start, int64_t end) {
  if (opset_ < 10) {
    return add("Slice", {x},
               {{"axes", Shape{axis}}, {"starts", Shape{start}}, {"ends", Shape{end}}});
  }
  std::vector<Name> inputs = {x, integers({start}), integers({end})};
  if (axis != 0) inputs.push_back(integers({axis}));
  return add("Slice", std::move(inputs));
}

Name Patch::along(const std::string& op, const Name& x, const std::vector<int64_t>& axes) {
  if (opset_ >= facts_of(op).operands.axes_since) return add(op, {x, integers(axes)});
  return add(op, {x}, {{"axes", axes}});
}

Name Patch::reduce_all(const std::string& op, const Name& x) {
  return add(op, {x}, {{"keepdims", int64_t{0}}});
}

std::vector<Name> Patch::split(const Name& x, int64_t axis, const std::vector<int64_t>& sizes) {
  if (opset_ >= 13) {
    add("Split", {x, integers(sizes)}, {{"axis", axis}});
  } else {
    add("Split", {x}, {{"axis", axis}, {"split", sizes}});
  }
  std::vector<Name>& outputs = nodes.back().outputs;
  while (outputs.size() < sizes.size()) outputs.push_back(fresh());
  return outputs;
}

}  // namespace ulpine::mutate
