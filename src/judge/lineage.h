#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "judge/case.h"

namespace ulpine {

// One change to a model, complete enough to be made again. src/tools/mutate gives it its meaning.
struct Mutation {
  using Setting = std::variant<int64_t, double, std::string, std::vector<int64_t>>;

  int64_t id = 0;  // the names that it adds are made from this
  std::string kind;
  std::string node;     // by its first output
  int64_t operand = 0;  // with `value`, the edge that it changes, unless it rewrites the node
  std::string value;
  std::map<std::string, Setting, std::less<>> settings;

  // Null if the setting is absent or of another type.
  template <typename T>
  const T* find(std::string_view key) const {
    const auto found = settings.find(key);
    return found == settings.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

// Where a mutant comes from. It is right if it is within the band of `seed` or of `rewritten`.
struct Lineage {
  SubjectPtr seed;
  std::vector<Mutation> mutations;
  // The seed with only the mutations that rewrite operators. Null if none changes rounding.
  SubjectPtr rewritten;
  uint64_t mutant = 0;      // its fingerprint
  uint64_t conditions = 0;  // under others, the mutant need not compute what the seed does
};

uint64_t conditions_of(std::span<const Data> inputs, const Leeway& leeway);

// Whether the case has a lineage, and its model is still the one that this led to.
bool is_mutant(const Case& test_case);

// All but the models, as JSON.
void write_records(const Lineage& lineage, const std::filesystem::path& file);
// Null if the seed is gone, or is no longer the one that was mutated. `rewritten` is left out.
// Throws InputError naming the file.
std::shared_ptr<Lineage> read_records(const std::filesystem::path& file,
                                      const std::filesystem::path& seed);

// With the models, in a folder of its own. Null if that holds no lineage that is of use.
// A `mutant` is saved too, as model.onnx beside that folder, and refers to kSeedWeights in it. That
// file is the same for every mutant of a seed.
inline constexpr std::string_view kSeedWeights = "weights.data";
void save_lineage(const Lineage& lineage, const std::filesystem::path& folder,
                  const Subject* mutant = nullptr);
std::shared_ptr<const Lineage> load_lineage(const std::filesystem::path& folder);

}  // namespace ulpine
