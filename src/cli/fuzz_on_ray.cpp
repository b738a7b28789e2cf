#include "cli/fuzz_on_ray.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <set>

#include "backend/launch.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "cli/console.h"
#include "cli/folders.h"
#include "cli/interrupts.h"
#include "cli/values.h"
#include "judge/environment.h"
#include "judge/folders/case_io.h"
#include "process/failure.h"
#include "process/installation.h"
#include "process/process.h"
#include "tools/campaign/merge.h"
#include "tools/campaign/output_diff.h"
#include "tools/campaign/test_maker.h"
#include "views/campaign_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kShardsFolder = "shards";
constexpr double kRoundSeconds = 30;
constexpr double kAnswerSeconds = 300;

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
  make_directories(folder);
  Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("another ulpine is at work in {}", folder.string());
  }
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

// The flags of `fuzz` that give this plan.
Words flags_of(const CampaignPlan& plan, const Limits& limits) {
  PlanText settings = to_text(plan);
  settings.erase("shard");
  if (plan.kind == TestKind::mutants) {
    for (const char* key : {"tests", "ops", "dtypes", "nodes"}) settings.erase(key);
  }
  Words flags = {fmt::format("--timeout={}", limits.timeout_seconds)};
  if (limits.memory_bytes > 0) flags.push_back(fmt::format("--max-memory={}", limits.memory_bytes));
  for (const auto& [key, values] : settings) {
    for (const std::string& value : split_list(values, '\n')) {
      if (value == "no") continue;
      flags.push_back(value == "yes" ? "--" + key : fmt::format("--{}={}", key, value));
    }
  }
  return flags;
}

Words launcher_command(const RayFlags& flags, const CampaignPlan& plan, const CampaignRun& run,
                       const fs::path& folder) {
  Words command = {own_python(), own_file("share/ulpine/python/ulpine/_ray_launcher.py")};
  const auto add = [&](std::string_view name, const auto& value) {
    command.push_back(fmt::format("--{}={}", name, value));
  };
  add("address", *flags.address);
  add("program", own_file("bin/ulpine").string());
  add("version", ulpine_version());
  add("temporary", system_temporary_folder().string());
  add("folder", (folder / kShardsFolder).string());
  add("cores", std::max(run.limits.jobs, 1));
  add("round", flags.round_seconds.value_or(kRoundSeconds));
  add("time", run.seconds.value_or(std::numeric_limits<double>::infinity()));
  add("count", run.count.value_or(kMostTests));
  if (flags.shards) add("shards", *flags.shards);
  for (const fs::path& known : run.known) add("known", known.string());
  for (const std::string& flag : flags_of(plan, run.limits)) add("flag", flag);
  if (run.trust.all) add("flag", "--trust");
  return command;
}

// Reads a shard again only when a round has replaced its store.
class Tally {
 public:
  std::string status(const fs::path& folder) {
    Totals all;
    for (const fs::path& shard : shards_in(folder)) {
      auto& [written, totals] = shards_[shard];
      if (const auto now = fs::last_write_time(shard); std::exchange(written, now) != now) {
        Store store(shard);
        totals = store.totals();
        for (const Finding& finding : store.findings()) findings_.insert(finding.id);
      }
      all.tests += totals.tests;
      all.seconds = std::max(all.seconds, totals.seconds);
    }
    return shards_.empty() ? "waiting for the first round" : campaign_status(all, findings_.size());
  }

 private:
  std::map<fs::path, std::pair<fs::file_time_type, Totals>> shards_;
  std::set<std::string> findings_;
};

void run_launcher(Words command, const fs::path& folder) {
  Process launcher(std::move(command), new_scratch_path(),
                   {.memory_bytes = std::numeric_limits<size_t>::max()}, Process::Talks::yes);
  launcher.start();
  Progress progress;
  Tally tally;
  progress.show("connecting to Ray");
  try {
    for (bool first = true; !was_interrupted(); first = false) {
      const Words answer = split_list(launcher.exchange("next\n", kAnswerSeconds), '\t');
      // Until now there was nothing to save, and Ctrl-C needed no waiting for Ray.
      if (first) catch_interrupts();
      if (answer.at(0) == "done") return;
      if (answer[0] == "refused")
        throw InputError(answer.at(1), answer.size() > 2 ? answer[2] : "");
      if (answer[0] == "warning") print_warning(answer.at(1));
      progress.show(tally.status(folder));
    }
  } catch (const BackendFailure& failure) {
    throw InputError(fmt::format("lost touch with Ray: {}{}", failure.what(),
                                 after_printing(launcher.take_output())),
                     "once the cluster is back, the same command goes on");
  }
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
  if (seed != nullptr && !fs::exists(folder / kSeedFolder)) {
    add_folder(folder, std::string(kSeedFolder),
               [&](const fs::path& place) { save_case(*seed, place); });
  }
  fs::rename(merged / "campaign.db", folder / "campaign.db");
}

}  // namespace

std::vector<Option> ray_options(RayFlags& flags) {
  using Text = const std::string&;
  return {{"--ray", "ADDRESS", "Run shards on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto",
           [&](Text text) { flags.address = text; }},
          {"--ray-shards", "N", "How many, of -j cores each (default 1). Default: as many as fit",
           [&](Text text) { flags.shards = parse_whole_number(text, 1, kMostShards); }},
          {"--ray-round", "SECONDS",
           fmt::format("How often each sends its work back. Default: {}", kRoundSeconds),
           [&](Text text) {
             flags.round_seconds = parse_amount(text);
             if (flags.round_seconds == 0) refuse("it must be more than 0");
           }}};
}

void fuzz_on_ray(const RayFlags& flags, const CampaignPlan& plan, const Case* seed,
                 const CampaignRun& run, const fs::path& folder) {
  if (!flags.address) refuse("--ray-shards and --ray-round go with --ray");
  if (plan.shards > 1) refuse("--ray makes its own shards: give --ray-shards, not --shard");
  Words command = launcher_command(flags, plan, run, folder);
  const bool is_new = !fs::exists(folder);
  const Descriptor lock = claim_for_ray(folder);

  PlanText settings = to_text(plan);
  settings.erase("shard");
  const TempDir seed_folder;
  if (seed != nullptr) {
    settings["from"] = fmt::format("{:x}", static_cast<uint64_t>(checksum_of(*seed)));
    save_case(*seed, seed_folder.path());
    command.push_back("--seed=" + seed_folder.path().string());
  }
  for (const fs::path& shard : shards_in(folder)) {
    require_same_settings(Store(shard).settings(), settings, folder,
                          "repeat its flags to go on, or choose another folder with -o");
  }

  try {
    run_launcher(std::move(command), folder);
  } catch (const InputError&) {
    merge_shards(folder, seed);
    if (is_new && fs::is_empty(folder)) fs::remove(folder);
    throw;
  }
  merge_shards(folder, seed);
  if (!Store::exists_in(folder)) refuse("stopped before the first round came back");
}

}  // namespace ulpine
