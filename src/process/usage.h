#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>
#include <set>
#include <string>

// What Linux says that another process uses. Where it says nothing, the answer is empty or 0.
namespace ulpine {

struct ThreadTime {
  double running = 0;  // seconds on a core
  double waiting = 0;  // seconds ready to run, with no core free
};

// By thread, since each began.
std::map<pid_t, ThreadTime> thread_times(pid_t process);

// The most resident bytes since the process began, or since the last call.
size_t take_resident_peak(pid_t process);

// The program and the shared libraries that it has loaded.
std::set<std::string> loaded_code(pid_t process);

}  // namespace ulpine
