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

// One external-data file for models in its folder. A tensor that several hold is written once.
class SharedWeights {
 public:
  explicit SharedWeights(const std::filesystem::path& file);
  ~SharedWeights();

  // `annotations` are as annotations_of() gives them, for this model or for a relative.
  void save(const Model& model, std::span<const ValueInfo> annotations,
            const std::filesystem::path& path);
  // The models can be loaded only after this.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ulpine
