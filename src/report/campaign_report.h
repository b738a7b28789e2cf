#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "campaign/replay.h"
#include "campaign/store.h"
#include "report/layout.h"

// The views of fuzz, merge and replay. Their JSON is in json.h.
namespace ulpine {

struct CampaignReport {
  std::filesystem::path folder;
  Totals totals;
  std::vector<Finding> findings;
  std::set<std::string> known;  // ids that earlier campaigns have

  int64_t new_findings() const;
};

struct ReplayReport {
  std::string source;
  int64_t replayed = 0;
  std::vector<Replayed> results;  // of many tests, only those that fail or did fail
};

CampaignReport report_of(Store& store, std::span<const std::filesystem::path> known);

std::string campaign_status(const Totals& totals, size_t findings);
std::string campaign_text(const CampaignReport& report, Style style);
std::string replay_text(const ReplayReport& report, Style style);

}  // namespace ulpine
