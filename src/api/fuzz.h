#pragma once

#include <filesystem>
#include <optional>

#include "api/common/model_request.h"
#include "api/common/ray.h"
#include "api/common/reply.h"
#include "views/campaign_report.h"

namespace ulpine {

// Its one model, if any, is the seed to mutate.
struct FuzzRequest : ModelRequest {
  CampaignPlan plan;
  std::vector<std::filesystem::path> known;
  CampaignRun run;
  RayRequest ray;
  std::filesystem::path out;
  bool illustrated = false;
  std::optional<std::string> through;  // a converter to test, in place of any backend
  bool shapes_graphs = false;
};

Reply<CampaignReport> perform(const FuzzRequest& request, const Hooks& hooks);

}  // namespace ulpine
