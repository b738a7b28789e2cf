#include "api/common/ray.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "artifacts/folders/campaign_folder.h"
#include "artifacts/folders/ray_folder.h"
#include "backend/launch.h"
#include "base/drafts.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "judge/environment.h"
#include "judge/folders/case_io.h"
#include "process/failure.h"
#include "process/installation.h"
#include "process/process.h"
#include "tools/campaign/store/merge.h"
#include "views/campaign_report.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

constexpr double kAnswerSeconds = 300;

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
    for (const std::string& value : split_list(values, "\n")) {
      if (value == "no") continue;
      flags.push_back(value == "yes" ? "--" + key : fmt::format("--{}={}", key, value));
    }
  }
  return flags;
}

constexpr auto kGpuNames =
    std::to_array<std::string_view>({"cuda", "gpu", "hip", "migraphx", "nvtensorrt", "opencl",
                                     "rocm", "tensorrt", "vulkan", "webgpu"});

bool names_a_gpu(const BackendSpec& spec) {
  for (const char* key : {"device", "provider", "target"}) {
    const std::string value = lowercase(option_text(spec, key));
    const auto begins = [&](std::string_view name) { return value.starts_with(name); };
    if (std::ranges::any_of(kGpuNames, begins)) return true;
  }
  return false;
}

bool needs_a_gpu(const CampaignPlan& plan) {
  return std::ranges::any_of(plan.backends, names_a_gpu) ||
         (plan.baseline && names_a_gpu(*plan.baseline)) ||
         (plan.judging.against && names_a_gpu(*plan.judging.against));
}

Words launcher_command(const RayRequest& ray, const CampaignPlan& plan, const CampaignRun& run,
                       const fs::path& folder) {
  Words command = {own_python(), own_file("share/ulpine/python/ulpine/_ray_launcher.py")};
  const auto add = [&](std::string_view name, const auto& value) {
    command.push_back(fmt::format("--{}={}", name, value));
  };
  add("address", *ray.address);
  add("program", own_file("bin/ulpine").string());
  add("version", ulpine_version());
  add("temporary", system_temporary_folder().string());
  add("folder", (folder / kShardsFolder).string());
  add("cores", std::max(run.limits.jobs, 1));
  add("gpus", ray.gpus.value_or(needs_a_gpu(plan) ? 1 : 0));
  add("round", ray.round_seconds.value_or(kRoundSeconds));
  add("time", run.seconds.value_or(std::numeric_limits<double>::infinity()));
  add("count", run.count.value_or(kMostTests));
  if (ray.shards) add("shards", *ray.shards);
  for (const fs::path& known : run.known.campaigns) add("known", known.string());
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

void run_launcher(Words command, const fs::path& folder, const Hooks& hooks) {
  Process launcher(std::move(command), new_scratch_path(),
                   {.memory_bytes = std::numeric_limits<size_t>::max()}, Process::Talks::yes);
  launcher.start();
  Tally tally;
  hooks.progress("connecting to Ray");
  try {
    for (bool first = true; !hooks.interrupted(); first = false) {
      const Words answer = split_list(launcher.exchange("next\n", kAnswerSeconds), "\t");
      // Until now there was nothing to save, and Ctrl-C needed no waiting for Ray.
      if (first) hooks.catch_interrupts();
      if (answer.at(0) == "done") return;
      if (answer[0] == "refused")
        throw InputError(answer.at(1), answer.size() > 2 ? answer[2] : "");
      if (answer[0] == "warning") hooks.warning(answer.at(1));
      hooks.progress(tally.status(folder));
    }
  } catch (const BackendFailure& failure) {
    throw InputError(fmt::format("lost touch with Ray: {}{}", failure.what(),
                                 after_printing(launcher.take_output())),
                     "once the cluster is back, the same command goes on");
  }
}

}  // namespace

void fuzz_on_ray(const RayRequest& ray, const CampaignPlan& plan, const Case* seed,
                 const CampaignRun& run, const fs::path& folder, const Hooks& hooks) {
  if (!ray.address) refuse("--ray-shards, --ray-gpus and --ray-round go with --ray");
  if (!plan.corpus.empty()) refuse("--ray does not send a corpus: give each machine a --shard");
  if (plan.shards > 1) refuse("--ray makes its own shards: give --ray-shards, not --shard");
  Words command = launcher_command(ray, plan, run, folder);
  const bool is_new = !fs::exists(folder);
  const Descriptor lock = claim_for_ray(folder);

  PlanText settings = to_text(plan);
  settings.erase("shard");
  const TempDir seed_folder;
  if (seed != nullptr) {
    settings["from"] = seed_setting(*seed);
    save_case(*seed, seed_folder.path());
    command.push_back("--seed=" + seed_folder.path().string());
  }
  for (const fs::path& shard : shards_in(folder)) {
    require_same_settings(Store(shard).settings(), settings, folder,
                          "repeat its flags to go on, or choose another folder with -o");
  }

  try {
    run_launcher(std::move(command), folder, hooks);
  } catch (const InputError&) {
    merge_shards(folder, seed);
    if (is_new && fs::is_empty(folder)) fs::remove(folder);
    throw;
  }
  merge_shards(folder, seed);
  if (!Store::exists_in(folder)) refuse("stopped before the first round came back");
}

}  // namespace ulpine
