#include "tools/campaign/history.h"

#include <algorithm>
#include <map>

namespace ulpine {

std::optional<size_t> BugHistory::began() const {
  const auto first = std::ranges::find(fails, std::optional(true));
  if (first == fails.end() || std::find(fails.begin(), first, false) == first) return {};
  return first - fails.begin();
}

std::optional<size_t> BugHistory::ended() const {
  const auto after = std::find(fails.rbegin(), fails.rend(), true).base();
  const auto passing = std::find(after, fails.end(), false);
  if (after == fails.begin() || passing == fails.end()) return {};
  return passing - fails.begin();
}

std::vector<BugHistory> histories_of(std::span<const std::vector<Replayed>> versions) {
  std::vector<BugHistory> histories;
  for (const std::vector<Replayed>& results : versions) {
    // A bug is there if any of its findings fails, and gone only if all pass.
    std::map<std::string, std::vector<Verdict>> verdicts;
    for (const Replayed& result : results) {
      const std::string& bug = result.diagnosis.bug.empty() ? result.id : result.diagnosis.bug;
      verdicts[bug].push_back(result.trial.verdict());
      if (std::ranges::count(histories, bug, &BugHistory::bug) == 0)
        histories.push_back({bug, result.diagnosis.title});
    }
    for (BugHistory& history : histories) {
      const Verdict gravest = std::ranges::max(verdicts.at(history.bug));
      history.fails.push_back(is_finding(gravest) || gravest == Verdict::ok
                                  ? std::optional(is_finding(gravest))
                                  : std::nullopt);
    }
  }
  return histories;
}

}  // namespace ulpine
