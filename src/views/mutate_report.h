#pragma once

#include <filesystem>
#include <string>

#include "tools/mutate/folder.h"

namespace ulpine {

struct MutateReport {
  std::string model;  // as the user named it
  MutantPlan plan;
  std::filesystem::path folder;
  Case last;
  double seconds = 0;
};

std::string mutate_text(const MutateReport& report);
std::string mutate_json(const MutateReport& report);

}  // namespace ulpine
