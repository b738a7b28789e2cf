#include "process/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <unordered_map>

namespace ulpine {
namespace {

struct Status {
  pid_t parent = 0;
  size_t resident_bytes = 0;
};

std::optional<Status> read_status(pid_t pid) {
  const int file = open(("/proc/" + std::to_string(pid) + "/stat").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  std::array<char, 1024> line{};
  const ssize_t length = read(file, line.data(), line.size() - 1);
  close(file);
  // The second field is the name, in brackets, which may itself hold brackets and spaces.
  const char* at = length > 0 ? std::strrchr(line.data(), ')') : nullptr;
  constexpr int kParent = 4;
  constexpr int kResidentPages = 24;
  Status status;
  for (int field = 3; field <= kResidentPages; ++field) {
    at = at == nullptr ? nullptr : std::strchr(at + 1, ' ');
    if (at == nullptr) return {};
    if (field == kParent) status.parent = static_cast<pid_t>(std::strtol(at, nullptr, 10));
  }
  status.resident_bytes = std::strtoull(at, nullptr, 10) * static_cast<size_t>(getpagesize());
  return status;
}

}  // namespace

std::vector<Descendant> ProcessTree::descendants() {
  DIR* proc = opendir("/proc");
  if (proc == nullptr) return {};
  std::unordered_set<pid_t> strangers;  // rebuilt, as the numbers of ended processes are reused
  std::unordered_multimap<pid_t, Descendant> by_parent;
  while (const dirent* entry = readdir(proc)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 0) continue;
    if (strangers_.contains(pid) || pid == root_) {
      strangers.insert(pid);
    } else if (const std::optional<Status> status = read_status(pid)) {
      by_parent.emplace(status->parent, Descendant{pid, status->resident_bytes});
    }
  }
  closedir(proc);

  const auto below = [&](std::vector<pid_t> parents) {
    std::vector<Descendant> found;
    for (size_t i = 0; i < parents.size(); ++i) {
      const auto [first, last] = by_parent.equal_range(parents[i]);
      for (auto child = first; child != last; ++child) {
        found.push_back(child->second);
        parents.push_back(child->second.pid);
      }
      by_parent.erase(first, last);
    }
    return found;
  };
  std::vector<Descendant> ours = below({root_});
  // One whose parent ended during the scan stays unknown until the next. The first process has 0.
  std::vector<pid_t> others(strangers.begin(), strangers.end());
  others.push_back(0);
  for (const Descendant& other : below(std::move(others))) strangers.insert(other.pid);
  strangers_ = std::move(strangers);
  return ours;
}

}  // namespace ulpine
