#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "inputs/inputs.h"

namespace ulpine {

// Makes the inputs of each step of a model with state: a cache, or that of a recurrent layer.
class Decoder {
 public:
  // `pairs` are the arguments of --state, "OUTPUT=INPUT". Other outputs are paired by their names.
  // Throws InputError if the model then has no state. The model must outlive this.
  Decoder(const Model& model, std::span<const std::string> pairs);

  // Unless `given` says otherwise, caches that grow are empty and nothing is masked.
  std::vector<Data> prompt(const GivenInputs& given, uint64_t seed) const;
  // The state is fed back, the likeliest token is taken, and masks, positions and lengths move on.
  // A model without tokens gets new values for the inputs that were generated.
  std::vector<Data> next(const GivenInputs& given, std::span<const Data> inputs,
                         std::span<const Data> outputs, uint64_t seed, int64_t step) const;

 private:
  void pair_as_told(const std::string& argument);
  void pair_by_names();

  const Model& model_;
  std::map<size_t, size_t> state_;  // for an input, the output that feeds it
  std::optional<size_t> tokens_;    // an input
  std::optional<size_t> logits_;    // an output
};

}  // namespace ulpine
