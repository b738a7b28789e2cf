#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "judge/case.h"
#include "judge/runtime.h"

namespace ulpine {

// `all` is MT-DLComp's hybrid together with the kinds that provoke optimisers.
enum class MutationMethod : uint8_t { all, universal, per_input, hybrid, optimiser };

// Throws InputError.
MutationMethod parse_mutation_method(std::string_view name);
std::string_view name_of(MutationMethod method);

// Mutants of one seed, each built on the last. For one thread at a time.
class MutantChain {
 public:
  // Mutants hold for the inputs of the seed's first sample. Throws InputError if nothing in the
  // model can be mutated, and Unsupported. Mutations add only `operators`, if any are named.
  MutantChain(const Case& seed, MutationMethod method, uint64_t random_seed, Runtime& runtime,
              std::vector<std::string> operators = {});
  ~MutantChain();

  // Adds one mutation.
  void grow();
  int64_t length() const;
  // The latest mutant, with that one sample. It is judged by the seed's reference and band.
  Case mutant() const;
  // Only its model, at no cost. The types of new values are missing, and grow() changes it.
  const Model& model() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ulpine
