#include "tools/campaign/merge.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTestsAtOnce = 10'000;

PlanText merged_settings(Store& shard) {
  PlanText settings = shard.settings();
  settings["shard"] = fmt::format("1/{}", shard.plan().shards);
  settings[kMergedKey] = "yes";
  return settings;
}

void copy_all(Store& from, Store& to) {
  for (auto tests = from.tests_from(0, kTestsAtOnce); !tests.empty();
       tests = from.tests_from(tests.back().number + 1, kTestsAtOnce)) {
    for (const TestRecord& test : tests) {
      if (to.test(test.number)) {
        refuse("{} has test {}, and so has a campaign before it", from.folder().string(),
               test.number);
      }
      to.add(test);
    }
  }
  for (const Finding& finding : from.findings()) {
    copy_folder(from.folder() / finding.path(), to.folder() / finding.path());
    to.add(finding);
  }
  for (const auto& [signature, finding] : from.signatures()) to.add_signature(signature, finding);
  if (fs::exists(from.folder() / kSeedFolder)) {
    copy_folder(from.folder() / kSeedFolder, to.folder() / kSeedFolder);
  }
  const Totals added = from.totals();
  const Totals had = to.totals();
  to.set_seconds(had.seconds + added.seconds, had.backend_seconds + added.backend_seconds);
}

}  // namespace

void require_same_settings(const PlanText& stored, const PlanText& wanted, const fs::path& folder,
                           std::string hint) {
  for (const auto& [key, value] : wanted) {
    const std::string had = stored.contains(key) ? stored.at(key) : "";
    if (had == value) continue;
    throw InputError(fmt::format("the campaign in {} has {} \"{}\", not \"{}\"", folder.string(),
                                 key, trim(had), trim(value)),
                     std::move(hint));
  }
}

void merge_campaigns(std::span<const fs::path> shards, const fs::path& folder) {
  Store first(shards.front());
  const PlanText settings = merged_settings(first);
  Store merged(folder, settings);
  merged.database().atomically([&] {
    for (const fs::path& path : shards) {
      Store shard(path);
      const std::string hint = "shards must be begun with the same flags, apart from --shard";
      require_same_settings(merged_settings(shard), settings, path, hint);
      require_same_settings(settings, merged_settings(shard), shards.front(), hint);
      copy_all(shard, merged);
    }
  });
}

}  // namespace ulpine
