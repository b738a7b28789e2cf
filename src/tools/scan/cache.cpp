#include "tools/scan/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace ulpine::scan {

namespace fs = std::filesystem;

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}{:016x}", std::hash<std::string_view>()(bytes), bytes.size());
}

std::string digest_of(const Words& words) {
  std::string joined;
  for (const std::string& word : words) joined.append(word).push_back('\0');
  return digest_of(joined);
}

std::string Digests::of(const std::string& path) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(path); found != known_.end()) return found->second;
  }
  std::string digest;
  try {
    digest = digest_of(map_file(path).view());
  } catch (const InputError&) {
    return "";
  }
  const std::lock_guard lock(mutex_);
  return known_[path] = digest;
}

const Words& Digests::names_in(const std::string& folder) {
  const std::lock_guard lock(mutex_);
  const auto [listing, is_new] = listings_.try_emplace(folder);
  if (!is_new) return listing->second;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    listing->second.push_back(entry->path().filename());
  }
  return listing->second;
}

Words parse_dependencies(std::string_view text) {
  Words files(1);
  for (size_t at = text.find(':') + 1; at < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += text[++at];
    } else if (pair == "\\\n" || text[at] == ' ' || text[at] == '\n') {
      files.emplace_back();
    } else {
      files.back() += text[at];
    }
  }
  std::erase(files, "");
  return files;
}

CacheEntry::CacheEntry(fs::path folder, Digests& digests, Words search_folders)
    : folder_(std::move(folder)), digests_(digests), search_folders_(std::move(search_folders)) {
  make_directories(folder_);
  lock_ = open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0) {
    refuse("cannot open {}: {}", folder_.string(), std::generic_category().message(errno));
  }
  flock(lock_, LOCK_EX);
}

CacheEntry::~CacheEntry() { close(lock_); }

// Every file that an #include of one of the inputs could have meant: any end of its path, in any
// folder that is searched.
std::string CacheEntry::digest_of_namesakes(const Words& inputs) const {
  std::set<std::string> folders(search_folders_.begin(), search_folders_.end());
  std::unordered_map<std::string_view, std::set<std::string_view>> ends;  // by their first name
  for (const std::string_view input : inputs) {
    folders.emplace(input.substr(0, input.rfind('/')));
    for (size_t slash = input.find('/'); slash != input.npos; slash = input.find('/', slash + 1)) {
      const std::string_view end = input.substr(slash + 1);
      ends[end.substr(0, end.find('/'))].insert(end);
    }
  }
  Words namesakes;
  for (const std::string& folder : folders) {
    for (const std::string& name : digests_.names_in(folder)) {
      const auto found = ends.find(name);
      if (found == ends.end()) continue;
      for (const std::string_view end : found->second) {
        std::string path = fmt::format("{}/{}", folder, end);
        if (end == name || access(path.c_str(), F_OK) == 0) namesakes.push_back(std::move(path));
      }
    }
  }
  std::ranges::sort(namesakes);
  return digest_of(namesakes);
}

bool CacheEntry::is_current() const {
  std::ifstream list(folder_ / "inputs");
  std::string namesakes;
  list >> namesakes;
  Words inputs;
  for (std::string digest, path; list >> digest && list.ignore() && std::getline(list, path);) {
    if (digests_.of(path) != digest) return false;
    inputs.push_back(path);
  }
  return !inputs.empty() && namesakes == digest_of_namesakes(inputs);
}

void CacheEntry::clear() const {
  fs::remove(folder_ / "inputs");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) fs::remove(entry);
}

void CacheEntry::seal(const Words& inputs) const {
  const auto now = fs::file_time_type::clock::now();
  std::string list = digest_of_namesakes(inputs) + "\n";
  for (const std::string& input : inputs) {
    std::error_code error;
    const std::string digest = digests_.of(input);
    const auto changed = fs::last_write_time(input, error);
    if (digest.empty() || error || (changed >= digests_.since && changed <= now)) return;
    list += fmt::format("{} {}\n", digest, input);
  }
  write_file(folder_ / "inputs", list);
}

}  // namespace ulpine::scan
