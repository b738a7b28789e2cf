#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/bisect/bisect.h"
#include "tools/reduce/reduce.h"

// What bisect and reduce hand to the views.
namespace ulpine {

struct BisectReport {
  Environment environment;
  std::string model;                  // as the user named it
  std::vector<std::string> repeated;  // flags that a further verb needs
  std::vector<Bisection> searches;    // one for each backend
  std::vector<std::string> test_files;
};

struct ReduceReport {
  Environment environment;
  std::string model;
  std::filesystem::path folder;
  std::optional<BackendTrial> original;  // of the whole model, once the search has ended
  std::optional<Reduction> reduction;    // if it fails
  std::string stopped_by;                // empty if the search ended by itself
  int64_t runs = 0;
  double seconds = 0;
};

}  // namespace ulpine
