#include "artifacts/repro/tensor_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "artifacts/repro/literals.h"
#include "emit/python.h"

namespace ulpine::repro {
namespace {

constexpr int64_t kLargestLiteral = 16;

bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.bytes() == b.bytes() || std::equal(a.bytes(), a.bytes() + a.byte_size(), b.bytes()));
}

}  // namespace

TensorStore::TensorStore(std::span<const Drawn> drawn) {
  for (const Drawn& entry : drawn) {
    if (!entry.call.empty()) drawn_.emplace(entry.tensor.bytes(), entry);
  }
}

std::string TensorStore::expression(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  types_.insert(dtype);
  const auto drawn = drawn_.find(tensor.bytes());
  if (drawn != drawn_.end() && same(drawn->second.tensor, tensor)) return drawn->second.call;
  if (tensor.size() > 0 && tensor.size() <= kLargestLiteral && !is_raw_bits(dtype)) {
    return fmt::format("np.array({}, \"{}\")", emitter::tensor_literal(tensor, dtype == DType::f32),
                       name_of(dtype));
  }
  const size_t offset = bytes_.size();
  bytes_.append(tensor.data<char>(), tensor.byte_size());
  return fmt::format("stored_tensor(\"{}\", {}, offset={})", name_of(dtype),
                     shape_literal(tensor.shape()), offset);
}

std::string TensorStore::slice(std::string_view bytes) {
  bytes_ += bytes;
  return fmt::format("slice({}, {})", bytes_.size() - bytes.size(), bytes_.size());
}

std::string TensorStore::give(const std::string& name, const Tensor& tensor) {
  std::string key = name;
  for (int repeat = 1;; key = fmt::format("{}_{}", name, repeat++)) {
    const auto [entry, is_new] = given_.emplace(key, tensor);
    if (is_new) items_.push_back(fmt::format("{}: {}", text_literal(key), expression(tensor)));
    if (same(entry->second, tensor)) return key;
  }
}

}  // namespace ulpine::repro
