#pragma once

#include <filesystem>
#include <span>

#include "api/common/known.h"
#include "api/common/reply.h"
#include "tools/campaign/store/store.h"
#include "views/campaign_report.h"

namespace ulpine {

// The signature under which a store keeps how its seed fails. No test's signature is a single word.
constexpr const char* kSeedSignature = "seed";

CampaignReport report_of(Store& store, const KnownBugs& known);
// Of a campaign that has just been run or merged.
Reply<CampaignReport> conclude_campaign(Store& store, const KnownBugs& known, bool illustrated);

}  // namespace ulpine
