#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ulpine {

// What, beside the case and the backend's version, can change a verdict.
struct Environment {
  std::string ulpine;
  std::string processor;
  std::vector<std::string> features;  // those by which runtimes choose kernels, as Linux names them
  int threads = 1;                    // of each worker
};

std::string_view ulpine_version();

Environment this_environment(int threads);

// The cores that this process may run on.
int available_cores();

}  // namespace ulpine
