#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string_view>

namespace ulpine {

// A whole file, read-only. Copies share it. What cannot be mapped, such as a pipe, is read.
struct MappedFile {
  std::shared_ptr<std::byte> bytes;
  size_t size = 0;
  bool mapped = false;

  std::string_view view() const { return {reinterpret_cast<const char*>(bytes.get()), size}; }
  // Copies `part` of view() and gives its pages back, so that the process never holds both.
  void move_out(std::string_view part, std::byte* to) const;
};

// Throws InputError, naming the file and the system's reason.
MappedFile map_file(const std::filesystem::path& path);

}  // namespace ulpine
