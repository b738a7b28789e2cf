#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "backend/stored_spec.h"
#include "tools/campaign/store/store.h"
#include "tools/campaign/triage.h"

namespace ulpine {

struct CampaignRun {
  // Both count from the campaign's beginning; `count` over all shards.
  std::optional<double> seconds;
  std::optional<int64_t> count;
  KnownFindings known;
  Limits limits;
  Trust trust;  // for the seed that the folder holds

  SaveFinding save;
  std::optional<TestedConverter> converter;  // if the plan has one
  std::function<bool()> interrupted;         // from any thread
  std::function<void(const Totals&, size_t findings)> on_progress;
};

// Goes on from the last test that the store has, until a limit is reached. Tests run ahead, in
// parallel, and are examined and recorded in order, so the findings depend on the plan alone.
void run_campaign(Store& store, const CampaignRun& run, Runtime& runtime);

}  // namespace ulpine
