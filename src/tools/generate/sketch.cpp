#include "tools/generate/sketch.h"

#include <algorithm>

namespace ulpine::generation {

int64_t most_elements(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= at_most(size);
  return count;
}

bool is_fixed(std::span<const int64_t> sizes) {
  return std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; });
}

int64_t product_of(std::span<const int64_t> sizes) {
  if (is_fixed(sizes)) return most_elements(sizes);
  const bool alone = std::ranges::count(sizes, 1) + 1 == std::ssize(sizes);
  return alone ? std::ranges::min(sizes) : kUnknown;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = shape[a.size() - b.size() + i];
    if (size == 1) size = b[i];
    if (b[i] != 1 && b[i] != size) return {};
  }
  return shape;
}

Type Sketch::type() const {
  std::vector<Dim> dims(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] >= 0) dims[i].size = shape[i];
    if (shape[i] == kBatch) dims[i].name = "N";
    if (shape[i] == kLength) dims[i].name = "M";
  }
  return {.dtype = dtype, .shape = std::move(dims)};
}

bool Sketch::confine(Bounds wanted) {
  if (bounds.within(wanted)) return true;
  const Bounds narrower = overlap(bounds, wanted);
  if (!is_source() || literal || narrower.high - narrower.low < (is_float(dtype) ? 0.5 : 1)) {
    return false;
  }
  bounds = narrower;
  return true;
}

}  // namespace ulpine::generation
