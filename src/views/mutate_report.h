#pragma once

#include <filesystem>
#include <string>

#include "tools/mutate/folder.h"

namespace ulpine {

struct MutateReport {
  std::string model;  // as the user named it
  MutantPlan plan;
  std::filesystem::path folder;
  std::string backend = "ort";  // to suggest
  Case last;
  double seconds = 0;

  // How many mutations there are of each.
  std::map<std::string, int64_t> kinds() const;
  std::vector<std::string> files() const;
};

std::string mutate_text(const MutateReport& report);

}  // namespace ulpine
