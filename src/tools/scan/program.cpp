#include "tools/scan/program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace ulpine::scan {
namespace {

constexpr size_t kMostOutput = size_t{1} << 16;

int spawn(const Launch& launch, int output, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (launch.captures_errors) posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (!launch.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, launch.directory.c_str());
  }
  std::vector<char*> words;
  words.reserve(launch.words.size() + 1);
  for (const std::string& word : launch.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// False if time ran out first.
bool read_to_end(int descriptor, double timeout_seconds, std::string& output) {
  const auto start = std::chrono::steady_clock::now();
  std::array<char, 4096> buffer;
  while (true) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    const double left = timeout_seconds > 0 ? timeout_seconds - spent.count() : 60;
    if (left <= 0) return false;
    pollfd waiting{descriptor, POLLIN, 0};
    if (poll(&waiting, 1, static_cast<int>(std::min(left, 60.0) * 1000) + 1) <= 0) continue;
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return true;
    if (count > 0 && output.size() < kMostOutput) output.append(buffer.data(), count);
  }
}

double seconds(const timeval& time) { return time.tv_sec + time.tv_usec * 1e-6; }

}  // namespace

Finished run_program(const Launch& launch) {
  std::array<int, 2> ends{-1, -1};
  pid_t child = 0;
  const int error = pipe2(ends.data(), O_CLOEXEC) != 0 ? errno : spawn(launch, ends[1], child);
  close(ends[1]);
  Finished finished;
  const bool in_time = error != 0 || read_to_end(ends[0], launch.timeout_seconds, finished.output);
  close(ends[0]);
  if (error != 0) {
    refuse("cannot run {}: {}", launch.words[0], std::generic_category().message(error));
  }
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
