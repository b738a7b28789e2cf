#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "tools/mutate/chain.h"

// A folder of mutants holds mutations.json, input_N.npy, and
// models/{ID.onnx,seed.onnx,weights.data}.
namespace ulpine {

struct MutantPlan {
  int64_t count = 100;
  int64_t save_every = 1;  // the last is saved in any case
  MutationMethod method = MutationMethod::all;
  uint64_t random_seed = 0;
  std::vector<std::string> operators;  // that mutations may add; empty for all

  bool saves(int64_t id) const { return id % save_every == 0 || id == count; }
};

std::filesystem::path mutant_path(const std::filesystem::path& folder, int64_t id);
// By the file's name. The seed's is 0.
std::optional<int64_t> mutant_id(const std::filesystem::path& file);

// Fills an empty folder, and gives the last mutant, which the reference has confirmed as a whole.
// `on_mutant` is told each id. Throws as MutantChain does.
Case write_mutants(const Case& seed, const MutantPlan& plan, const std::filesystem::path& folder,
                   Runtime& runtime, const std::function<void(int64_t)>& on_mutant);

// With its lineage and inputs, if the file is still a mutant that write_mutants() put there.
// `inputs` win over those that are stored. Throws InputError naming the file.
std::optional<Case> load_mutant(const std::filesystem::path& file, const InputOptions& inputs);

}  // namespace ulpine
