#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

// Everything here throws InputError, naming the file and the system's reason.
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

MappedFile map_file(const std::filesystem::path& path);

// UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any line ends, with or without a BOM.
std::string decode_text(std::string_view bytes);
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
