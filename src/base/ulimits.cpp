#include "base/ulimits.h"

#include <fmt/ranges.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace ulpine {
namespace {

// A backend that needs more than Linux's default leaks them.
constexpr long kUsualOpenFiles = 1024;

// As the C library, C++, Python and the compilers' own allocators put it.
bool lacks_memory(std::string_view words) {
  return mentions(
      words, {"bad_alloc", "out of memory", "memoryerror", "cannot allocate", "can't allocate",
              "could not allocate", "couldn't allocate", "failed to allocate", "unable to allocate",
              "memory allocation", "allocation failed", "not enough memory", "resource_exhausted",
              "resource exhausted", "failed to map", "mmap failed", "cannot map"});
}

bool lacks_threads(std::string_view words) {
  return mentions(words, {"pthread_create", "resource temporarily unavailable", "start new thread",
                          "thread creation failed", "cannot fork", "can't fork"});
}

}  // namespace

std::string ulimit_behind(std::string_view words) {
  std::vector<std::string> limits;
  const auto blame = [&](bool fits, auto resource, char flag, bool in_bytes) {
    rlimit limit{};
    if (!fits || getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
    limits.push_back(fmt::format("`ulimit -{}` is {}", flag,
                                 in_bytes ? describe_bytes(static_cast<double>(limit.rlim_cur))
                                          : fmt::to_string(limit.rlim_cur)));
  };
  // A thread needs room for its stack.
  const bool memory = lacks_memory(words) || lacks_threads(words);
  blame(memory, RLIMIT_AS, 'v', true);
  blame(memory, RLIMIT_DATA, 'd', true);
  blame(limits.empty() && lacks_threads(words), RLIMIT_NPROC, 'u', false);
  blame(mentions(words, {"file too large", "file size limit exceeded", "disk i/o error"}),
        RLIMIT_FSIZE, 'f', true);
  blame(mentions(words, {"cpu time limit exceeded"}), RLIMIT_CPU, 't', false);
  blame(mentions(words, {"too many open files"}) && sysconf(_SC_OPEN_MAX) < kUsualOpenFiles,
        RLIMIT_NOFILE, 'n', false);
  return fmt::to_string(fmt::join(limits, " and "));
}

void require_no_ulimit_behind(std::string_view failure, std::string_view printed) {
  if (!ulimit_behind(failure).empty()) throw UlimitError(std::string(trim(failure)));
  for (const std::string_view line : split_on(printed, '\n')) {
    if (!ulimit_behind(line).empty()) {
      throw UlimitError(fmt::format("{}, after printing {:?}", trim(failure), trim(line)));
    }
  }
}

}  // namespace ulpine
