#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "judge/known.h"
#include "tools/campaign/history.h"
#include "tools/campaign/replay.h"
#include "tools/campaign/store/store.h"
#include "views/layout.h"

// The views of fuzz, merge and replay. Their JSON is in json/json.h.
namespace ulpine {

// The findings that seem to have one cause, the most telling first.
struct Bug {
  std::vector<Finding> findings;
  int64_t tests = 0;

  const Diagnosis& diagnosis() const { return findings.front().diagnosis; }
};

struct CampaignReport {
  std::filesystem::path folder;
  Totals totals;
  std::vector<Finding> findings;
  std::set<std::string> known;  // ids that earlier campaigns have
  std::string seed_failure;     // "wrong on ort", if the seed fails and no mutant gave a finding
  bool of_users_model = false;  // its tests are mutants or parts of one
  std::string verb = "fuzz";    // or "merge"
  std::vector<KnownEntry> stale;
  std::string baseline;  // its spec, if there is one
  std::vector<int64_t> old_tests;
  std::vector<int64_t> fixed_tests;
  std::vector<int64_t> lost_tests;
  std::vector<PartCoverage> coverage;

  // By class, and then the commonest first.
  std::vector<Bug> bugs() const;
  int64_t new_findings() const;
  // A damaged installation would make every failure old.
  bool baseline_seems_broken() const;
  bool has_judged() const;
};

struct ReplayReport {
  std::string source;
  int64_t replayed = 0;
  std::vector<Replayed> results;  // of many tests, only those that fail or did fail
  std::vector<KnownEntry> stale;
  // If several versions of one backend were asked for.
  std::vector<std::string> versions;
  std::vector<BugHistory> histories;
};

std::string campaign_status(const Totals& totals, size_t findings);
std::string campaign_text(const CampaignReport& report, Style style);
std::string replay_text(const ReplayReport& report, Style style);

}  // namespace ulpine
