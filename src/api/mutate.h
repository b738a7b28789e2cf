#pragma once

#include <filesystem>
#include <string>

#include "api/common/model_request.h"
#include "api/common/reply.h"
#include "views/mutate_report.h"

namespace ulpine {

struct MutateRequest : ModelRequest {
  MutantPlan plan;
  std::filesystem::path out;
  std::string name;
};

// Throws Unsupported if ulpine itself cannot run the model.
Reply<MutateReport> perform(const MutateRequest& request, const Hooks& hooks);

}  // namespace ulpine
