#pragma once

#include <filesystem>
#include <optional>

#include "api/common/model_request.h"
#include "api/common/reply.h"
#include "artifacts/repro/unit_test.h"
#include "views/search_report.h"

namespace ulpine {

struct BisectRequest : SearchRequest {
  BisectOptions search;
  std::vector<std::string> got;
  std::optional<std::filesystem::path> test_file;
  UnitTestOptions test;
  std::optional<std::string> node;
};

Reply<BisectReport> perform(const BisectRequest& request, const Hooks& hooks);

}  // namespace ulpine
