#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.h"

namespace ulpine {

using Shape = std::vector<int64_t>;

// Throws InputError for a negative dimension, or a product that no memory could hold.
int64_t element_count(std::span<const int64_t> shape);
// "[2,3]"
std::string describe(std::span<const int64_t> shape);

// Dense, row-major, in the machine's byte order. Copies share their elements, so only the code
// that made a tensor writes to it. Elements are aligned to their size.
class Tensor {
 public:
  Tensor() = default;
  // Elements are uninitialised.
  Tensor(DType dtype, Shape shape);
  // Adopts memory owned by something else, such as a mapped file (use an aliasing shared_ptr).
  Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> bytes);

  static Tensor zeros(DType dtype, Shape shape);
  // Values are converted to `dtype`: floats round to nearest, integers wrap.
  static Tensor from_doubles(DType dtype, Shape shape, std::span<const double> values);
  static Tensor from_integers(DType dtype, Shape shape, std::span<const int64_t> values);

  // False for a default-constructed tensor.
  explicit operator bool() const { return dtype_ != DType::undefined; }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return static_cast<int64_t>(shape_.size()); }
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * size_of(dtype_); }

  std::byte* bytes() const { return bytes_.get(); }
  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(bytes_.get());
  }

  // Whether anything else holds these elements.
  bool shared() const { return bytes_.use_count() > 1; }

  // These share the elements.
  Tensor reshaped(Shape shape) const;
  Tensor reinterpreted(DType same_size) const;
  Tensor view(int64_t first_element, Shape shape) const;

  // Any dtype converts. As an integer, uint64 keeps its bit pattern and floats truncate.
  void read(int64_t first, std::span<double> out) const;
  void read(int64_t first, std::span<int64_t> out) const;
  double double_at(int64_t index) const;
  int64_t integer_at(int64_t index) const;
  std::vector<double> to_doubles() const;
  std::vector<int64_t> to_integers() const;

 private:
  DType dtype_ = DType::undefined;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> bytes_;
};

// "float32[2,3]"
std::string describe(const Tensor& tensor);

// Shares the elements if the dtype is already right.
Tensor convert(const Tensor& tensor, DType to);

}  // namespace ulpine
