#pragma once

#include <sys/types.h>

#include <cstddef>
#include <unordered_set>
#include <vector>

namespace ulpine {

struct Descendant {
  pid_t pid;
  size_t resident_bytes;
};

// Finds the descendants of a subreaper, again and again, without reading all of /proc each time.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t root) : root_(root) {}

  std::vector<Descendant> descendants();

 private:
  pid_t root_;
  // A process that is not a descendant never becomes one.
  std::unordered_set<pid_t> strangers_;
};

}  // namespace ulpine
