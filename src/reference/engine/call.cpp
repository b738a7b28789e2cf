#include "reference/engine/call.h"

namespace ulpine {
namespace {

const Tensor& steering_reference(Call& call, size_t index) {
  call.path_uncertain |= static_cast<bool>(selection_doubts(call[index]));
  return call[index].reference();
}

}  // namespace

bool Call::has(size_t index) const {
  return index < inputs.size() && inputs[index].kind != Value::Kind::none;
}

bool Call::wants(size_t output) const {
  return output < node.outputs.size() && !node.outputs[output].empty();
}

const Value& Call::operator[](size_t index) const {
  if (!has(index)) refuse("operand {} is missing", index);
  if (inputs[index].kind != Value::Kind::tensor) refuse("operand {} is not a tensor", index);
  return inputs[index];
}

std::vector<int64_t> Call::integers(size_t index) {
  return steering_reference(*this, index).to_integers();
}

int64_t Call::integer(size_t index) {
  const Tensor& tensor = steering_reference(*this, index);
  if (tensor.size() != 1) refuse("operand {} must be one number, not {}", index, describe(tensor));
  return tensor.integer_at(0);
}

std::vector<double> Call::doubles(size_t index) {
  return steering_reference(*this, index).to_doubles();
}

std::optional<std::vector<int64_t>> Call::list(std::string_view name, size_t index) {
  if (has(index)) return integers(index);
  if (const auto* found = node.find<std::vector<int64_t>>(name)) return *found;
  return {};
}

int64_t Call::int_attribute(std::string_view name, int64_t otherwise) const {
  const auto* found = node.find<int64_t>(name);
  return found != nullptr ? *found : otherwise;
}

bool Call::flag(std::string_view name, bool otherwise) const {
  return int_attribute(name, otherwise ? 1 : 0) != 0;
}

double Call::float_attribute(std::string_view name, float otherwise) const {
  const auto* found = node.find<float>(name);
  return found != nullptr ? *found : otherwise;
}

std::string Call::string_attribute(std::string_view name, std::string_view otherwise) const {
  const auto* found = node.find<std::string>(name);
  return found != nullptr ? *found : std::string(otherwise);
}

std::vector<int64_t> Call::ints_attribute(std::string_view name,
                                          std::vector<int64_t> otherwise) const {
  if (const auto* found = node.find<std::vector<int64_t>>(name)) return *found;
  return otherwise;
}

DType Call::dtype_attribute(std::string_view name, DType otherwise) const {
  const int64_t code = int_attribute(name, 0);
  if (code == 0) return otherwise;
  if (const auto dtype = dtype_from_onnx(code)) return *dtype;
  throw Unsupported(fmt::format("ulpine has no tensors of ONNX type {}", code));
}

void KernelTable::add(std::string op, std::function<Value(Call&)> run) {
  add_multi(std::move(op), [run = std::move(run)](Call& call) {
    Values outputs;
    outputs.push_back(run(call));
    return outputs;
  });
}

void KernelTable::add_multi(std::string op, std::function<Values(Call&)> run) {
  if (kernels_.contains(op)) throw std::logic_error("two kernels for " + op);
  kernels_.emplace(std::move(op), Kernel{std::move(run)});
}

void KernelTable::add_in_place(const std::string& op, std::function<Value(Call&)> run) {
  add(op, std::move(run));
  kernels_.at(op).in_place = true;
}

const Kernel* KernelTable::find(std::string_view op) const {
  const auto found = kernels_.find(op);
  return found == kernels_.end() ? nullptr : &found->second;
}

}  // namespace ulpine
