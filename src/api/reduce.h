#pragma once

#include <filesystem>
#include <optional>

#include "api/common/model_request.h"
#include "api/common/reply.h"
#include "views/search_report.h"

namespace ulpine {

struct ReduceRequest : SearchRequest {
  std::filesystem::path out;
  std::optional<std::string> test;
  std::optional<double> seconds;
};

Reply<ReduceReport> perform(const ReduceRequest& request, const Hooks& hooks);

}  // namespace ulpine
