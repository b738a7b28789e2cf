#pragma once

#include <filesystem>
#include <span>

#include "tools/campaign/store/store.h"

namespace ulpine {

// The setting that marks a store as made by merge_campaigns().
inline constexpr const char* kMergedKey = "merged";

// Fills an empty folder with all that the shards of one campaign hold. Throws InputError if they
// differ in more than the shard and the seed, or if one comes twice.
void merge_campaigns(std::span<const std::filesystem::path> shards,
                     const std::filesystem::path& folder);

// Throws InputError, naming the first setting that differs.
void require_same_settings(const PlanText& stored, const PlanText& wanted,
                           const std::filesystem::path& folder, std::string hint);

}  // namespace ulpine
