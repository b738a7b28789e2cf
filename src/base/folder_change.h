#pragma once

#include <filesystem>
#include <functional>
#include <set>

#include "base/files.h"

namespace ulpine {

using RelativePaths = std::set<std::filesystem::path>;

RelativePaths files_below(const std::filesystem::path& folder);

// Puts files into a folder and takes others out, all at once or not at all, however the process
// ends. The folder's other files stay, and it remains the same folder. Throws InputError.
class FolderChange {
 public:
  explicit FolderChange(const std::filesystem::path& folder);

  // An empty folder, for the files that are to go in.
  const std::filesystem::path& draft() const { return draft_; }

  // `plan` is called once no other ulpine can change the folder. It may add to the draft or throw,
  // and returns the files that are to go. Those with a namesake in the draft go in any case.
  void commit(const std::function<RelativePaths()>& plan);

 private:
  std::filesystem::path folder_;
  TempDir scratch_;
  std::filesystem::path draft_;
};

}  // namespace ulpine
