#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/common/reply.h"
#include "views/campaign_report.h"

namespace ulpine {

struct MergeRequest {
  std::vector<std::string> shards;
  std::vector<std::filesystem::path> known;
  std::filesystem::path out;
  bool illustrated = false;
};

Reply<CampaignReport> perform(const MergeRequest& request, const Hooks& hooks);

}  // namespace ulpine
