#pragma once

#include <optional>
#include <span>
#include <string>

#include "ir/graph.h"
#include "tools/generate/bounds.h"

// A tensor of a graph that is being built. Negative sizes in its shape stand for dynamic ones.
namespace ulpine::generation {

constexpr int64_t kBatch = -1;    // "N"
constexpr int64_t kLength = -2;   // "M"
constexpr int64_t kUnknown = -3;  // depends on the data, or on a formula of the others
constexpr int64_t kLargestDynamic = 5;

// The most that a size, or the product of several, can be.
constexpr int64_t at_most(int64_t size) { return size < 0 ? kLargestDynamic : size; }
int64_t most_elements(std::span<const int64_t> sizes);
bool is_fixed(std::span<const int64_t> sizes);
// kUnknown unless the product is fixed, or is one of the dynamic sizes.
int64_t product_of(std::span<const int64_t> sizes);
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

struct Sketch {
  enum class Role : uint8_t { input, weight, computed, foreign };

  std::string name;
  DType dtype = DType::undefined;
  Shape shape;
  Bounds bounds;
  Role role = Role::computed;
  Tensor literal;       // of an input or weight whose elements matter; others are drawn at the end
  bool offered = true;  // to later nodes
  bool inner = false;   // to a subgraph

  int64_t rank() const { return std::ssize(shape); }
  bool is_source() const { return role == Role::input || role == Role::weight; }
  Type type() const;
  // Whether its elements are within `wanted`, after narrowing it if they are yet to be drawn.
  bool confine(Bounds wanted);
};

}  // namespace ulpine::generation
