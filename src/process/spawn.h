#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ulpine {

struct SpawnOptions {
  // Each is one of our descriptors, and its number in the child. A negative one is left out.
  std::vector<std::pair<int, int>> descriptors;
  std::optional<std::vector<std::string>> environment;  // NAME=VALUE. Default: ours
  bool resets_signals = false;                          // or else it ignores those that we ignore
};

// Starts a program, with no shell and an empty stdin. Throws InputError if that fails.
pid_t spawn(std::vector<std::string> command, SpawnOptions options);

}  // namespace ulpine
