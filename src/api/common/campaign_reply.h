#pragma once

#include <filesystem>
#include <span>

#include "api/common/reply.h"
#include "tools/campaign/store.h"
#include "views/campaign_report.h"

namespace ulpine {

// The sign under which a store keeps how its seed fails. No test's sign is a single word.
constexpr const char* kSeedSign = "seed";

CampaignReport report_of(Store& store, std::span<const std::filesystem::path> known);
// Of a campaign that has just been run or merged.
Reply<CampaignReport> conclude_campaign(Store& store, std::span<const std::filesystem::path> known,
                                        bool illustrated);

}  // namespace ulpine
