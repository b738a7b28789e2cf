#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "judge/case.h"
#include "judge/runtime.h"
#include "tools/campaign/store/store.h"

// MT-DLComp's two lists: output_diff.txt, and compile_failures.txt for the mutants that it lacks.
namespace ulpine {

// Sets what one backend gave for mutants beside what it gives for their seed. Any thread may use
// it.
class SeedDifferences {
 public:
  explicit SeedDifferences(Runtime& runtime) : runtime_(runtime) {}

  // The mutant's line in either list. `seen` is of its first backend and its first sample.
  std::string line(int64_t id, const Case& mutant, const Observation& seen);

 private:
  Runtime& runtime_;
  std::mutex mutex_;
  std::map<uint64_t, Observation> of_seed_;  // by the inputs
};

// The lists of mutants that were saved as files. Any thread may add.
class SavedMutantLists {
 public:
  explicit SavedMutantLists(Runtime& runtime) : differences_(runtime) {}

  // Passes over a file that is no mutant.
  void add(const std::filesystem::path& file, const Case& test_case, const Observation& seen);
  // To the paths that `place` gives for their names, if all the mutants were of one folder.
  void write(const std::function<std::filesystem::path(const std::string&)>& place) const;

 private:
  SeedDifferences differences_;
  std::mutex mutex_;
  std::set<std::filesystem::path> folders_;
  std::map<int64_t, std::string> lines_;
};

// If the campaign tested mutants.
void write_mutant_lists(Store& store, const std::filesystem::path& folder);

}  // namespace ulpine
