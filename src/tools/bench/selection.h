#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tools/bench/suite.h"

namespace ulpine {

// Whether a regular expression matches at the start of a text, as IREE's filters do.
using Filter = std::function<bool(const std::string&)>;

// Throws InputError.
Filter regex_filter(const std::string& pattern);

struct Selection {
  Filter model;   // over a case's name
  Filter driver;  // over a backend's name
  Filter mode;    // over what follows the colon in its spec
  size_t shard_index = 0;
  size_t shard_count = 1;
};

// The cases and backends that the filters pass, of those in the shard. A case's backends stay
// together. Throws InputError if the filters pass none in any shard.
std::vector<BenchCase> select_benchmarks(std::vector<BenchCase> cases, const Selection& selection);

}  // namespace ulpine
