#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "api/common/reply.h"
#include "tools/scan/unit_scanner.h"

namespace ulpine {

struct ScanRequest {
  scan::Selection selection;
  scan::Settings settings;
  std::optional<scan::Baseline> baseline;
  std::filesystem::path out;
  int jobs = 0;
  bool all = false;
  std::function<void(std::string_view)> on_plugin_output = [](std::string_view) {};
};

// Installs and builds them, where they are missing.
scan::Tools scan_tools(const ScanRequest& request);

Reply<scan::Findings> perform(const ScanRequest& request, const Hooks& hooks);

}  // namespace ulpine
