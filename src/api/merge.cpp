#include "api/merge.h"

#include <set>

#include "api/common/campaign_reply.h"
#include "backend/stored_spec.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folder_change.h"
#include "base/warnings.h"
#include "tools/campaign/output_diff.h"
#include "tools/campaign/store/merge.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

std::string command_to_save(const std::string& shard, int64_t test, const fs::path& folder) {
  std::vector<std::string> words = {"replay", as_operand(shard), "--test", std::to_string(test),
                                    "-o",     as_operand(folder)};
  if (const auto record = Store(shard).test(test);
      record && !record->backend.empty() && needs_trust(parse_spec(record->backend))) {
    words.insert(words.end(), {"-b", record->backend});
  }
  return ulpine_command(words);
}

// The first shard with a finding supplies its folder.
void require_findings(std::span<const std::string> shards) {
  std::set<std::string> seen;
  for (const std::string& shard : shards) {
    for (const Finding& finding : Store(shard).findings()) {
      const fs::path folder = fs::path(shard) / finding.path();
      if (!seen.insert(finding.id).second || fs::exists(folder)) continue;
      throw InputError(
          fmt::format("the folder of a finding is gone: {}", folder.string()),
          command_to_save(shard, finding.test, folder) + " saves its first test there");
    }
  }
}

// 0 if one was merged before, as it does not record from how many.
int64_t missing_shards(std::span<const std::string> shards) {
  for (const std::string& shard : shards) {
    if (Store(shard).settings().contains(kMergedKey)) return 0;
  }
  std::set<uint64_t> seeds;
  for (const std::string& shard : shards) seeds.insert(Store(shard).plan().seed);
  return Store(shards.front()).plan().shards * std::ssize(seeds) - std::ssize(shards);
}

}  // namespace

Reply<CampaignReport> perform(const MergeRequest& request, const Hooks&) {
  remove_stale_drafts(request.out);
  if (fs::exists(request.out) && !(fs::is_directory(request.out) && fs::is_empty(request.out))) {
    throw InputError(fmt::format("{} exists already", request.out.string()),
                     "merge into a new folder");
  }
  const KnownBugs known(request.known);
  require_findings(request.shards);
  const int64_t missing = missing_shards(request.shards);
  {
    FolderChange change(request.out);
    merge_campaigns(std::vector<fs::path>(request.shards.begin(), request.shards.end()),
                    change.draft());
    {
      Store merged(change.draft());
      write_mutant_lists(merged, merged.folder());
    }
    change.commit([&] {
      if (Store::exists_in(request.out)) refuse("{} exists already", request.out.string());
      return RelativePaths();
    });
  }
  Store merged(request.out);
  if (missing > 0)
    warn("{} of the {} shards were not given", missing, missing + std::ssize(request.shards));
  Reply<CampaignReport> reply = conclude_campaign(merged, known, request.illustrated);
  reply.report.verb = "merge";
  return reply;
}

}  // namespace ulpine
