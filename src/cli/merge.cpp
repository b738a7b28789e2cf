#include "tools/campaign/merge.h"

#include <memory>
#include <set>

#include "backend/stored_spec.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folder_change.h"
#include "cli/campaign_folder.h"
#include "cli/common_options.h"
#include "cli/console.h"
#include "cli/report_option.h"
#include "tools/campaign/output_diff.h"
#include "views/printable.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

struct MergeFlags {
  std::vector<std::string> shards;
  std::vector<fs::path> known;
  fs::path out;
  fs::path html;
  bool json = false;
};

std::string command_to_save(const std::string& shard, int64_t test, const fs::path& folder) {
  std::vector<std::string> words = {"replay", as_operand(shard), "--test", std::to_string(test),
                                    "-o",     as_operand(folder)};
  if (const auto record = Store(shard).test(test);
      record && needs_trust(parse_spec(record->backend))) {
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
  return Store(shards.front()).plan().shards - std::ssize(shards);
}

ExitStatus merge(const MergeFlags& flags) {
  remove_stale_drafts(flags.out);
  if (fs::exists(flags.out) && !(fs::is_directory(flags.out) && fs::is_empty(flags.out))) {
    throw InputError(fmt::format("{} exists already", flags.out.string()),
                     "merge into a new folder");
  }
  for (const fs::path& folder : flags.known) const Store readable(folder);
  require_findings(flags.shards);
  const int64_t missing = missing_shards(flags.shards);
  {
    FolderChange change(flags.out);
    merge_campaigns(std::vector<fs::path>(flags.shards.begin(), flags.shards.end()),
                    change.draft());
    {
      Store merged(change.draft());
      write_mutant_lists(merged, merged.folder());
    }
    change.commit([&] {
      if (Store::exists_in(flags.out)) refuse("{} exists already", flags.out.string());
      return RelativePaths();
    });
  }
  Store merged(flags.out);
  if (missing > 0)
    print_warning(fmt::format("{} of the {} shards were not given", missing, merged.plan().shards));
  return conclude_campaign(merged, flags.known, flags.json, flags.html);
}

}  // namespace

Verb merge_verb() {
  const auto flags = std::make_shared<MergeFlags>();
  Option shards = list_option("SHARD", "SHARD", "The folder of a fuzz --shard", flags->shards);
  shards.required = true;
  const Option out{.names = "-o,--out",
                   .value = "DIR",
                   .help = "A new folder for the whole campaign",
                   .take = [flags](const std::string& text) { flags->out = text; },
                   .required = true};
  const Option known{"--known", "DIR",
                     "An earlier campaign, whose findings do not fail this one; repeatable",
                     [flags](const std::string& text) { flags->known.emplace_back(text); }, true};
  const Option trust{
      "--trust", {}, "Accepted and not needed: merge runs no backend", [](const std::string&) {}};
  return {"merge",
          "Join the shards of a campaign",
          "  ulpine merge shard-1 shard-2 shard-3 -o campaign",
          {shards, out, known, trust, html_option(flags->html), json_option(flags->json)},
          [flags] { return merge(*flags); }};
}

}  // namespace ulpine
