#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "tools/scan/commands.h"

namespace ulpine::scan {

// 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);
std::string digest_of(const Words& words);

// The digests of files, each read once in a scan. For any thread.
class Digests {
 public:
  // Empty if it cannot be read.
  std::string of(const std::string& path);
  // What a folder holds; nothing if it cannot be read.
  const Words& names_in(const std::string& folder);

  const std::filesystem::file_time_type since = std::filesystem::file_time_type::clock::now();

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> known_;
  std::unordered_map<std::string, Words> listings_;
};

// The prerequisites in a Makefile's rule, as clang writes it.
Words parse_dependencies(std::string_view text);

// The folder that holds what was made from one command. It is locked while this lives.
class CacheEntry {
 public:
  // `search_folders` are where the command looks for headers.
  CacheEntry(std::filesystem::path folder, Digests& digests, Words search_folders);
  CacheEntry(const CacheEntry&) = delete;
  CacheEntry& operator=(const CacheEntry&) = delete;
  ~CacheEntry();

  std::filesystem::path operator/(std::string_view name) const { return folder_ / name; }

  // Whether it was sealed, its inputs have the same contents as then, and no new file hides one.
  bool is_current() const;
  void clear() const;
  // Does nothing if an input has changed during the scan: the output may be of either version.
  void seal(const Words& inputs) const;

 private:
  std::string digest_of_namesakes(const Words& inputs) const;

  std::filesystem::path folder_;
  Digests& digests_;
  Words search_folders_;
  int lock_ = -1;
};

}  // namespace ulpine::scan
