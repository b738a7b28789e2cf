#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/mapped_file.h"

// Everything here throws InputError, naming the file and the system's reason.
namespace ulpine {

// As decode_text() gives it.
std::string read_text(const std::filesystem::path& path);

// Appears under its name on commit(), whole, or not at all. A device or pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

// Atomically.
void write_file(const std::filesystem::path& path, std::string_view contents);

void make_directories(const std::filesystem::path& path);

// The copy appears whole. One that is there already stays.
void copy_folder(const std::filesystem::path& from, const std::filesystem::path& to);

// A new private folder, removed with all that it holds.
class TempDir {
 public:
  // In the system's temporary folder unless `parent` is given.
  explicit TempDir(const std::filesystem::path& parent = {});
  TempDir(TempDir&& other) noexcept;
  TempDir& operator=(TempDir&& other) noexcept;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

}  // namespace ulpine
