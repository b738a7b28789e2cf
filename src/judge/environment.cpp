#include "judge/environment.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <thread>

#include "base/text.h"

namespace ulpine {
namespace {

bool chooses_kernels(std::string_view feature) {
  constexpr std::array kFamilies = {"sse4",  "avx",  "fma", "f16c", "amx",
                                    "asimd", "fphp", "sve", "bf16", "i8mm"};
  return std::ranges::any_of(kFamilies, [&](auto family) { return feature.starts_with(family); });
}

}  // namespace

std::string_view ulpine_version() { return ULPINE_VERSION; }

Environment this_environment(int threads) {
  Environment environment{.ulpine = ULPINE_VERSION, .threads = threads};
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const size_t colon = line.find(':');
    const std::string_view key = trim(std::string_view(line).substr(0, colon));
    const std::string value = line.substr(colon + 1);
    if (key == "model name") environment.processor = trim(value);
    if (key != "flags" && key != "Features") continue;
    std::istringstream words(value);
    for (std::string word; words >> word;) {
      if (chooses_kernels(word)) environment.features.push_back(word);
    }
  }
  return environment;
}

int available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace ulpine
