#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "tools/bench/selection.h"
#include "tools/bench/session.h"

namespace ulpine {

struct BenchFlags {
  std::vector<std::string> sources;  // models and suites
  BenchCase given;                   // what the flags say of every case
  BenchSettings settings;
  Selection selection;
  bool keep_going = false;
  bool resume = false;
  bool json = false;
  std::filesystem::path out;
  std::filesystem::path html;
  std::filesystem::path compare;
  std::optional<std::string> commit;
};

// These write to `flags`, which must outlive them.
std::vector<Option> bench_options(BenchFlags& flags);

}  // namespace ulpine
