#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace ulpine {

// What ulpine last wrote to a folder, which that folder keeps in .ulpine-files.
struct Ledger {
  struct Entry {
    std::string checksum;  // empty in a folder of version 0.1
    size_t size = 0;
  };

  // As in FolderOwner.
  std::string verb;
  std::string backend;
  std::string origin;
  std::map<std::filesystem::path, Entry> files;

  void add(const std::filesystem::path& file, std::string_view contents);
  // Whether a file that is listed, and still there, differs from what was written.
  bool was_edited(const std::filesystem::path& folder, const std::filesystem::path& file) const;
};

// Lists no file that lies outside the folder, or behind a link. These throw InputError.
Ledger read_ledger(const std::filesystem::path& folder);
void write_ledger(const Ledger& ledger, const std::filesystem::path& folder);

// The first folder on the way to `file` that is really a link or a file; empty if there is none.
std::filesystem::path obstacle_before(const std::filesystem::path& folder,
                                      const std::filesystem::path& file);

}  // namespace ulpine
