#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "target.h"

namespace ulpine {

// A file in memory, which holds those bytes until the next call.
inline std::filesystem::path file_of(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the input is written");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace ulpine
