#include "ir/types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ulpine {

Type type_of(const Data& value) {
  if (value.kind == Data::Kind::none) return {.optional = true};
  if (value.kind == Data::Kind::sequence) {
    return {.dtype = value.items.empty() ? DType::undefined : value.items.front().dtype(),
            .sequence = true};
  }
  std::vector<Dim> dims;
  for (const int64_t size : value.tensor.shape()) dims.push_back({.size = size});
  return {.dtype = value.tensor.dtype(), .shape = std::move(dims)};
}

std::optional<Shape> static_shape(const Type& type) {
  if (!type.shape) return {};
  Shape shape;
  for (const Dim& dim : *type.shape) {
    if (dim.size < 0) return {};
    shape.push_back(dim.size);
  }
  return shape;
}

bool has_no_elements(const Type& type) {
  return type.shape && std::ranges::count(*type.shape, 0, &Dim::size) != 0;
}

bool fits(const Shape& shape, const Type& type) {
  return !type.shape || std::ranges::equal(shape, *type.shape, [](int64_t size, const Dim& dim) {
    return dim.size < 0 || dim.size == size;
  });
}

Shapes shapes_of(std::span<const Data> values) {
  Shapes shapes;
  for (const Data& value : values) {
    shapes.emplace_back();
    for (const Tensor& tensor : tensors_in(value)) shapes.back().push_back(tensor.shape());
  }
  return shapes;
}

std::string describe(const Type& type) {
  std::string text = fmt::format("{}{}{}", type.optional ? "optional " : "",
                                 type.sequence ? "sequence of " : "", name_of(type.dtype));
  if (!type.shape) return text;
  std::vector<std::string> dims;
  for (const Dim& dim : *type.shape) {
    dims.push_back(dim.size >= 0 ? std::to_string(dim.size) : dim.name.empty() ? "?" : dim.name);
  }
  return fmt::format("{}[{}]", text, fmt::join(dims, ","));
}

std::string describe(const Data& value) {
  if (value.kind == Data::Kind::none) return "an empty optional";
  if (value.kind == Data::Kind::tensor) return describe(value.tensor);
  if (value.items.empty()) return "an empty sequence";
  return fmt::format("a sequence of {} {} tensors", value.items.size(),
                     name_of(value.items.front().dtype()));
}

}  // namespace ulpine
