#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/campaign/replay.h"

namespace ulpine {

// A bug in a row of versions of one backend. Each is told by its place among them.
struct BugHistory {
  std::string bug;  // or the test or folder, if it is no finding of a campaign
  std::string title;
  std::vector<std::optional<bool>> fails;  // nothing where a version cannot tell

  // The first that fails, if one before it passes.
  std::optional<size_t> began() const;
  // The first that passes after the last that fails.
  std::optional<size_t> ended() const;
};

// From the results of each version, oldest first, which are of the same findings.
std::vector<BugHistory> histories_of(std::span<const std::vector<Replayed>> versions);

}  // namespace ulpine
