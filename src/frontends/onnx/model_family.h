#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "ir/graph.h"
#include "tensor/data.h"

// Many models that differ little: telling them apart, and saving them cheaply.
namespace ulpine {

// Of all that decides what the model computes. Saving and loading keep it.
uint64_t fingerprint(const Model& model);
uint64_t fingerprint(std::span<const Data> values);

// One external-data file for models in or above its folder. A tensor that several hold is written
// once.
class SharedWeights {
 public:
  // A scratch file needs no commit(): each model can be loaded as soon as it is saved, until the
  // next one is. When it has grown to twice the most that a model has needed, it begins anew.
  enum class Use : uint8_t { kept, scratch };

  explicit SharedWeights(const std::filesystem::path& file, Use use = Use::kept);
  ~SharedWeights();

  // `annotations` are as annotations_of() gives them, for this model or for a relative.
  void save(const Model& model, std::span<const ValueInfo> annotations,
            const std::filesystem::path& path);
  // From now on the file stays as it is: a tensor that equals none in it goes in its model.
  void seal();
  // The models can be loaded only after this.
  void commit();
  // Frees the tensors that no model holds any more.
  void drop_unused();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ulpine
