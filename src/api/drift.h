#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "api/common/reply.h"
#include "backend/spec.h"
#include "judge/runtime.h"
#include "views/drift_report.h"

namespace ulpine {

struct DriftRequest {
  DriftPlan plan;
  std::vector<BackendSpec> backends;
  Limits limits;
  std::filesystem::path out;
  // Is called when the last run has begun, has gained a row, and has ended. It may throw to stop.
  std::function<void(const DriftReport&)> on_change = [](const DriftReport&) {};
};

Reply<DriftReport> perform(const DriftRequest& request, const Hooks& hooks);

}  // namespace ulpine
