#include "artifacts/folders/campaign_folder.h"

#include "artifacts/folders/folders.h"
#include "base/drafts.h"
#include "base/text.h"
#include "base/warnings.h"
#include "judge/folders/case_io.h"
#include "tools/campaign/making/test_maker.h"
#include "tools/campaign/store/merge.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// With a write-ahead log, a reader holds up no writer. The file remembers the choice.
constexpr const char* kUseLog = "PRAGMA journal_mode = WAL";

// Another writer is waited for, and so is a reader of a store that has no log yet.
void write_beside_others(Store& store) {
  Database& database = store.database();
  database.run("PRAGMA busy_timeout = 1000");
  for (;;) {
    try {
      database.run(kUseLog);
      break;
    } catch (const InputError& error) {
      if (!mentions(error.what(), {"database is locked"})) throw;
      warn("{}; waiting for the program that uses it", error.what());
    }
  }
  database.run("PRAGMA busy_timeout = 2147483647");
  // So that campaign.db is whole without its log, unless a reader holds on to older pages.
  database.run("PRAGMA wal_autocheckpoint = 1");
}

Descriptor claim(const fs::path& folder) {
  Descriptor lock = lock_folder(
      folder, InputError(fmt::format("another ulpine is at work in {}", folder.string()),
                         "give each shard a folder of its own"));
  for (const std::string_view name :
       {std::string_view("findings"), kSeedFolder, {"output_diff.txt"}, {"compile_failures.txt"}}) {
    if (Store::exists_in(folder) || !fs::exists(fs::symlink_status(folder / name))) continue;
    throw InputError(
        fmt::format("{} is in the way, and no campaign wrote it", (folder / name).string()),
        "remove it, or choose another folder with -o");
  }
  remove_stale_drafts(folder);
  remove_stale_drafts(folder / "findings");
  if (!Store::exists_in(folder)) Database(folder / "campaign.db", true).run(kUseLog);
  return lock;
}

}  // namespace

CampaignFolder::CampaignFolder(const fs::path& folder, const PlanText& settings, const Case* seed)
    : lock_(claim(folder)), store_(folder, settings) {
  const PlanText stored = store_.settings();
  if (stored.contains(kMergedKey))
    refuse("{} was merged from shards: go on in those", folder.string());
  require_same_settings(stored, settings, folder,
                        "repeat its flags to go on, or choose another folder with -o; ulpine "
                        "replay tries another version");
  write_beside_others(store_);
  save_seed(seed, folder);
}

std::string seed_setting(const Case& seed) {
  return fmt::format("{:x}", static_cast<uint64_t>(checksum_of(seed)));
}

void save_seed(const Case* seed, const fs::path& folder) {
  if (seed == nullptr || fs::exists(folder / kSeedFolder)) return;
  add_folder(folder, std::string(kSeedFolder),
             [&](const fs::path& draft) { save_case(*seed, draft); });
}

}  // namespace ulpine
