#pragma once

#include <string>
#include <vector>

#include "judge/environment.h"
#include "tools/drift/training.h"
#include "views/layout.h"

namespace ulpine {

struct DriftReport {
  Environment environment;
  DriftPlan plan;
  std::vector<DriftRun> runs;  // one for each backend
};

// The text is printed as training goes. This is what the last change to the last run adds to it.
std::string drift_news(const DriftReport& report, Style style);

std::string drift_json(const DriftReport& report);
// A line for each twin at each step; and for each layer at each step.
std::string drift_csv(const DriftReport& report);
std::string drift_layers_csv(const DriftReport& report);

}  // namespace ulpine
