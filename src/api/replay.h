#pragma once

#include <filesystem>
#include <optional>

#include "api/common/reply.h"
#include "tools/campaign/replay.h"
#include "views/campaign_report.h"

namespace ulpine {

struct ReplayRequest {
  std::filesystem::path source;
  ReplayTarget target;  // without `asked`, which is each of `backends` in turn
  std::vector<BackendSpec> backends;
  std::optional<int64_t> test;
  bool as_listed = false;  // that test runs as it did for output_diff.txt
  bool all_tests = false;
  std::optional<std::filesystem::path> out;
  std::optional<std::filesystem::path> got;  // the results of the pack that `source` is
  std::vector<std::filesystem::path> known;
  Limits limits;
};

Reply<ReplayReport> perform(const ReplayRequest& request, const Hooks& hooks);

}  // namespace ulpine
