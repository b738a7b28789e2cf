#include "artifacts/folders/ray_folder.h"

#include <algorithm>

#include "artifacts/folders/campaign_folder.h"
#include "artifacts/folders/folders.h"
#include "base/drafts.h"
#include "base/files.h"
#include "tools/campaign/output_diff.h"
#include "tools/campaign/store/merge.h"

namespace ulpine {

namespace fs = std::filesystem;

std::vector<fs::path> shards_in(const fs::path& folder) {
  std::vector<fs::path> shards;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / kShardsFolder, absent)) {
    const fs::path& path = entry.path();
    if (path.filename() != "draft" && Store::exists_in(path)) shards.push_back(path);
  }
  std::ranges::sort(shards);
  return shards;
}

Descriptor claim_for_ray(const fs::path& folder) {
  Descriptor lock = lock_folder(
      folder, InputError(fmt::format("another ulpine is at work in {}", folder.string())));
  remove_stale_drafts(folder);
  remove_stale_drafts(folder / kShardsFolder);
  if (fs::exists(folder / kShardsFolder / "shards.json")) return lock;
  // The launcher's draft is all that a campaign leaves before its first round is kept.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    if (name == kShardsFolder || name.starts_with("shards/draft")) continue;
    throw InputError(
        fmt::format("{} is in the way, and no campaign on Ray wrote it", entry.path().string()),
        "choose another folder with -o");
  }
  return lock;
}

// The store moves last, so that it never names a finding that is not there.
void merge_shards(const fs::path& folder, const Case* seed) {
  const std::vector<fs::path> shards = shards_in(folder);
  if (shards.empty()) return;
  const TempDir draft(folder / kShardsFolder);
  const fs::path merged = draft.path() / "merged";
  make_directories(merged);
  merge_campaigns(shards, merged);
  {
    Store store(merged);
    for (const Finding& finding : store.findings()) {
      copy_folder(merged / finding.path(), folder / finding.path());
    }
    write_mutant_lists(store, folder);
  }
  save_seed(seed, folder);
  fs::rename(merged / "campaign.db", folder / "campaign.db");
}

}  // namespace ulpine
