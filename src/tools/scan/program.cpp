#include "tools/scan/program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/error.h"
#include "process/process.h"
#include "process/spawn.h"

namespace ulpine::scan {
namespace {

constexpr size_t kMostOutput = size_t{1} << 16;

// False if time ran out first.
bool read_to_end(int descriptor, double timeout_seconds, std::string& output) {
  const Stopwatch clock;
  std::array<char, 4096> buffer;
  while (true) {
    const double left = timeout_seconds > 0 ? timeout_seconds - clock.seconds() : 60;
    if (left <= 0) return false;
    pollfd waiting{descriptor, POLLIN, 0};
    if (poll(&waiting, 1, static_cast<int>(std::min(left, 60.0) * 1000) + 1) <= 0) continue;
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return true;
    if (count > 0 && output.size() < kMostOutput) output.append(buffer.data(), count);
  }
}

// glibc 2.28 cannot spawn in another directory. The words are arguments, so they stay text.
std::vector<std::string> words_for(const Launch& launch) {
  if (launch.directory.empty()) return launch.words;
  std::vector<std::string> words{"/bin/sh", "-c", R"(cd -P -- "$0" && exec "$@")",
                                 absolute(launch.directory)};
  words.insert(words.end(), launch.words.begin(), launch.words.end());
  return words;
}

double seconds(const timeval& time) { return time.tv_sec + time.tv_usec * 1e-6; }

}  // namespace

Finished run_program(const Launch& launch) {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    refuse("cannot run {}: {}", launch.words[0], std::generic_category().message(errno));
  }
  const Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  const pid_t child =
      spawn(words_for(launch),
            {.descriptors = {{theirs.get(), STDOUT_FILENO},
                             {launch.captures_errors ? theirs.get() : -1, STDERR_FILENO}}});
  theirs.reset();
  Finished finished;
  const bool in_time = read_to_end(ours.get(), launch.timeout_seconds, finished.output);
  if (!in_time) kill(child, SIGKILL);
  int status = 0;
  rusage usage{};
  while (wait4(child, &status, 0, &usage) < 0 && errno == EINTR) continue;
  finished.cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
  finished.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (WIFSIGNALED(status)) {
    finished.accident = in_time ? fmt::format("crashed ({})", strsignal(WTERMSIG(status)))
                                : fmt::format("took more than {} s", launch.timeout_seconds);
  }
  return finished;
}

}  // namespace ulpine::scan
