#include "base/cache.h"

#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/files.h"

namespace ulpine {

std::filesystem::path cache_root() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value == nullptr ? "" : value);
  };
  const std::string set = variable("XDG_CACHE_HOME");
  return std::filesystem::absolute(set.empty() ? variable("HOME") + "/.cache" : set) / "ulpine";
}

std::filesystem::path cache_folder(const char* kind) {
  if (cache_root() == "/.cache/ulpine" && std::getenv("HOME") == nullptr)
    refuse("set HOME or XDG_CACHE_HOME");
  std::filesystem::path folder = cache_root() / kind;
  make_directories(folder);
  return folder;
}

}  // namespace ulpine
