#include "process/installation.h"

#include "base/error.h"

namespace ulpine {

namespace fs = std::filesystem;

const fs::path& own_prefix() {
  static const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  return prefix;
}

fs::path own_file(std::string_view relative) {
  fs::path path = own_prefix() / relative;
  std::error_code ignored;
  if (!fs::exists(path, ignored)) refuse("{} is missing from this build of ulpine", path.string());
  return path;
}

}  // namespace ulpine
