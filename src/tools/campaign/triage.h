#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tools/campaign/attempt.h"
#include "tools/reduce/reduce.h"

namespace ulpine {

// Writes a finding's folder, in place of any earlier try at it.
using SaveFinding = std::function<void(const Reduction&, const std::filesystem::path&)>;

// Tells a new fault from the ones that have been seen, at as little cost as it can.
class Triage {
 public:
  // `known` are earlier campaigns, whose findings are neither reduced nor confirmed again.
  Triage(Store& store, std::span<const std::filesystem::path> known, const Limits& limits,
         Runtime& runtime, SaveFinding save);

  // Sets the record's finding, or its outcome if there is none. From one thread, inside a
  // transaction of the store.
  void examine(Attempt& failed, double seconds);

  size_t findings() const { return ids_.size(); }

  // Called before each run. It may throw to end the work.
  std::function<void()> before_run;

 private:
  struct Earlier {
    Finding finding;
    std::filesystem::path folder;
  };

  bool is_disallowed(const Attempt& failed);
  std::string sign_of(const Attempt& failed);
  std::optional<Reduction> reduce(const Case& test_case);
  std::optional<Reduction> reduce_to_root(const Case& test_case, Verdict verdict);
  std::optional<Reduction> reduce_and_confirm(const Attempt& failed);
  // Its id, unless the failure is not confirmed.
  std::optional<std::string> finding_of(const Attempt& failed, double seconds);
  void learn(const std::string& sign, const std::string& finding);
  void adopt(const std::string& id, int64_t test, double seconds);

  Store& store_;
  Limits limits_;
  Runtime& runtime_;
  SaveFinding save_;
  std::map<std::string, std::string> signs_;
  std::set<std::string> ids_;
  std::map<std::string, Earlier> earlier_;
};

// Copies a finding's folder. One that is there already stays.
void copy_folder(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace ulpine
