#include "tools/campaign/store/merge.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kTestsAtOnce = 10'000;

using Seeds = std::vector<uint64_t>;

Seeds seeds_of(std::span<const fs::path> shards) {
  Seeds seeds;
  for (const fs::path& shard : shards) {
    const CampaignPlan plan = Store(shard).plan();
    for (const uint64_t seed : plan.seeds.empty() ? Seeds{plan.seed} : plan.seeds) {
      if (std::ranges::count(seeds, seed) == 0) seeds.push_back(seed);
    }
  }
  return seeds;
}

PlanText merged_settings(Store& shard, const Seeds& seeds) {
  PlanText settings = shard.settings();
  // A mutant's id is in its line of output_diff.txt, so it cannot be numbered anew.
  if (seeds.size() > 1 && shard.plan().kind != TestKind::mutants) {
    settings["seed"] = fmt::to_string(seeds.front());
    settings["seeds"] = fmt::to_string(fmt::join(seeds, "\n"));
  }
  settings["shard"] = fmt::format("1/{}", shard.plan().shards);
  settings[kMergedKey] = "yes";
  return settings;
}

void copy_all(Store& from, Store& to, const Seeds& seeds) {
  const auto renumbered = [&, plan = from.plan()](int64_t number) {
    if (number < 0) return number;
    const auto [seed, own_number] = plan.origin_of(number);
    return own_number * std::ssize(seeds) + (std::ranges::find(seeds, seed) - seeds.begin());
  };
  for (auto tests = from.tests_from(0, kTestsAtOnce); !tests.empty();
       tests = from.tests_from(tests.back().number + 1, kTestsAtOnce)) {
    for (TestRecord test : tests) {
      if (to.test(renumbered(test.number))) {
        refuse("{} has test {}, and so has a campaign before it", from.folder().string(),
               test.number);
      }
      test.number = renumbered(test.number);
      test.parent = renumbered(test.parent);
      to.add(test);
    }
  }
  for (Finding& finding : from.findings()) {
    finding.test = renumbered(finding.test);
    copy_folder(from.folder() / finding.path(), to.folder() / finding.path());
    to.add(finding);
  }
  for (const auto& [signature, finding] : from.signatures()) to.add_signature(signature, finding);
  for (const PartCoverage& part : from.coverage()) to.add(part);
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
  const Seeds seeds = seeds_of(shards);
  const PlanText settings = merged_settings(first, seeds);
  Store merged(folder, settings);
  merged.database().atomically([&] {
    for (const fs::path& path : shards) {
      Store shard(path);
      const std::string hint =
          "shards must be begun with the same flags, apart from --shard and --seed";
      require_same_settings(merged_settings(shard, seeds), settings, path, hint);
      require_same_settings(settings, merged_settings(shard, seeds), shards.front(), hint);
      copy_all(shard, merged, seeds);
    }
  });
}

}  // namespace ulpine
