#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "artifacts/repro/array_types.h"
#include "artifacts/repro/draw.h"

namespace ulpine::repro {

// The tensors of a unit test: as literals, as calls that draw them, or in one string of bytes.
class TensorStore {
 public:
  explicit TensorStore(std::span<const Drawn> drawn);

  // A Python expression for the tensor.
  std::string expression(const Tensor& tensor);
  // Keeps any bytes, and gives the slice of stored_data() that holds them.
  std::string slice(std::string_view bytes);

  // Keeps the name of a value that the test computes from being given to a tensor.
  void reserve(const std::string& name) { given_.emplace(name, Tensor()); }
  // Enters the tensor in given_tensors(), and gives its key: `name`, or one like it.
  std::string give(const std::string& name, const Tensor& tensor);
  // The items of that dictionary.
  const std::vector<std::string>& given_items() const { return items_; }

  const std::string& bytes() const { return bytes_; }
  const Types& types() const { return types_; }

 private:
  std::map<const std::byte*, Drawn> drawn_;
  std::map<std::string, Tensor> given_;
  std::vector<std::string> items_;
  std::string bytes_;
  Types types_;
};

}  // namespace ulpine::repro
