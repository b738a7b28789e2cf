#pragma once

#include <filesystem>
#include <vector>

#include "judge/case.h"
#include "process/descriptors.h"

// The folder of a campaign on Ray: each shard in shards/, and their merger in the folder itself.
namespace ulpine {

inline constexpr std::string_view kShardsFolder = "shards";

// Throws InputError if the folder is in use, or holds something else.
[[nodiscard]] Descriptor claim_for_ray(const std::filesystem::path& folder);
std::vector<std::filesystem::path> shards_in(const std::filesystem::path& folder);
// `seed` is the case that was mutated, if any.
void merge_shards(const std::filesystem::path& folder, const Case* seed);

}  // namespace ulpine
