#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "tools/campaign/campaign.h"

namespace ulpine {

struct RayFlags {
  std::optional<std::string> address;
  std::optional<uint64_t> shards;
  std::optional<double> round_seconds;

  bool given() const { return address || shards || round_seconds; }
};

// These write to `flags`, which must outlive them.
std::vector<Option> ray_options(RayFlags& flags);

// Runs the plan's shards on the cluster, keeping each in FOLDER/shards, and leaves their merger in
// the folder itself. `seed` is the case to mutate, if any. Throws InputError.
void fuzz_on_ray(const RayFlags& flags, const CampaignPlan& plan, const Case* seed,
                 const CampaignRun& run, const std::filesystem::path& folder);

}  // namespace ulpine
