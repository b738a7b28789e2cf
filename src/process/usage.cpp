#include "process/usage.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace ulpine {

std::map<pid_t, ThreadTime> thread_times(pid_t process) {
  std::map<pid_t, ThreadTime> times;
  std::error_code gone;
  std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), gone);
  for (; !gone && task != end(task); task.increment(gone)) {
    double running = 0;
    double waiting = 0;
    if (!(std::ifstream(task->path() / "schedstat") >> running >> waiting)) continue;
    times[std::stoi(task->path().filename())] = {running * 1e-9, waiting * 1e-9};
  }
  return times;
}

size_t take_resident_peak(pid_t process) {
  constexpr std::string_view kKey = "VmHWM:";
  size_t kibibytes = 0;
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kKey)) kibibytes = std::strtoull(&line[kKey.size()], nullptr, 10);
  }
  std::ofstream(fmt::format("/proc/{}/clear_refs", process)) << "5";  // resets the peak
  return kibibytes << 10;
}

std::set<std::string> loaded_code(pid_t process) {
  std::set<std::string> files;
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    const size_t path = line.find('/');
    if (path != std::string::npos && line.find(" r-x") < path) files.insert(line.substr(path));
  }
  return files;
}

}  // namespace ulpine
